"""Checking recorded requests, and a fake's answers, against a service's OpenAPI or GraphQL schema.

The libraries are imported late, since a test first puts the copies in .tools on the path.
"""

import re
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"


class OpenApi:
    """Version 3, or Swagger 2. It is stricter than the schema: a name that the schema does not list is refused."""

    def __init__(self, document):
        self._document = document

    def check_request(self, request, path):
        """`path` is as the schema writes it. Gives the operation's id."""
        import jsonschema

        operation = self._operation(request.method, path)
        parameters = [self._resolved(it) for it in operation.get("parameters", ())]
        in_query = {it["name"]: it for it in parameters if it["in"] == "query"}
        unknown = request.query.keys() - in_query.keys()
        assert not unknown, f"{request.method} {path} takes no {sorted(unknown)}"
        assert {name for name, it in in_query.items() if it.get("required")} <= request.query.keys()
        for name, value in request.query.items():
            allowed = self._resolved(in_query[name].get("schema", in_query[name]))
            assert value in allowed.get("enum", [value]), f"{path} takes no {name}={value}"
            assert allowed.get("type") != "integer" or value.isdecimal(), f"{name} is a number at {path}"
        if request.body is not None:
            in_body = [it["schema"] for it in parameters if it["in"] == "body"]
            (body,) = in_body or [operation["requestBody"]["content"]["application/json"]["schema"]]
            validator = jsonschema.Draft4Validator(self._document)
            validator.evolve(schema=body).validate(request.body)
            self._check_known(body, request.body)
        return operation["operationId"]

    def check_answer(self, request, path):
        """A fake may leave fields out, but may not make one up."""
        if not isinstance(request.reply.body, bytes):
            answer = self._operation(request.method, path)["responses"][str(request.reply.status)]
            content = self._resolved(answer)["content"]["application/json"]
            self._check_known(content["schema"], request.reply.body)

    def _operation(self, method, path):
        paths = self._document["paths"]
        fitting = [
            template
            for template, operations in paths.items()
            if method.lower() in operations and re.fullmatch(re.sub(r"\{[\w-]+\}", "[^/]+", template), path)
        ]
        assert fitting, f"There is no {method} {path}"
        return paths[min(fitting, key=lambda it: it.count("{"))][method.lower()]

    def _resolved(self, node):
        while "$ref" in node:
            _, *names = node["$ref"].split("/")
            node = self._document
            for name in names:
                node = node[name]
        return node

    def _fields(self, node):
        """Every property that the object may have, with its schema."""
        node = self._resolved(node)
        parts = [self._fields(part) for kind in ("oneOf", "anyOf", "allOf") for part in node.get(kind, ())]
        fields = {}
        for name, it in (field for part in (node.get("properties", {}), *parts) for field in part.items()):
            # Variants are told apart by a field that has another value in each.
            fields[name] = (
                it | {"enum": fields.get(name, {}).get("enum", []) + it["enum"]} if "enum" in it else it
            )
        return fields

    def _check_known(self, node, value):
        if isinstance(value, list):
            for item in value:
                self._check_known(self._resolved(node)["items"], item)
        elif isinstance(value, dict):
            fields = self._fields(node)
            if not fields and self._resolved(node).get("additionalProperties", False) is not False:
                return  # A free map, such as the fields of a Jira issue.
            assert value.keys() <= fields.keys(), f"The schema has no {sorted(value.keys() - fields.keys())}"
            for name, inner in value.items():
                if name != "labels":  # GitHub's schema for them has too many forms to follow.
                    self._check_known(fields[name], inner)
        elif value is not None:
            assert value in self._resolved(node).get("enum", [value])


def check_graphql(schema, request):
    """The query and its variables are valid, and the fake answered with just the fields and types asked for."""
    import graphql

    result = graphql.graphql_sync(
        schema,
        request.body["query"],
        root_value=request.reply.body["data"],
        variable_values=request.body.get("variables"),
        field_resolver=lambda source, info, **_: source[info.path.key],
    )
    assert not result.errors, result.errors
    assert result.data == request.reply.body["data"]


def schema_from_typescript(declarations):
    """The GraphQL schema that graphql-codegen made these types from. Only the default values are lost."""
    import graphql

    text = re.sub(r"(?s)/\*\*.*?\*/", "", declarations)
    blocks = {
        name: dict(re.findall(r"(?m)^  (\w+)\??: (.+);$", body))
        for name, body in re.findall(r"(?ms)^type (\w+) = (?:\w+ & )*\{$(.*?)^\};", text)
    }
    enums = {
        name: re.findall(r'= "(\w+)"', body)
        for name, body in re.findall(r"declare enum (\w+) \{([^}]*)", text)
    }
    definitions, seen = [], set(graphql.specified_scalar_types)
    wanted = [("Query", "type"), ("Mutation", "type")]

    def type_of(written, kind):
        wrapper, inner = re.fullmatch(r"(?:(\w+)<)?(.+?)>?", written).groups()
        if wrapper == "Array":
            return f"[{type_of(inner, kind)}]!"
        if wrapper:
            return type_of(inner, kind).removesuffix("!")
        name = re.sub(r'Scalars\["(\w+)"\]', r"\1", inner)
        wanted.append((name, kind))
        return f"{name}!"

    def field_of(owner, name, written, kind):
        given = blocks.get(f"{owner}{name[0].upper()}{name[1:]}Args", {})
        arguments = ", ".join(f"{it}: {type_of(form, 'input')}" for it, form in given.items())
        return f"{name}{f'({arguments})' if arguments else ''}: {type_of(written, kind)}"

    while wanted:
        name, kind = wanted.pop()
        if name in seen:
            continue
        seen.add(name)
        if name in blocks:
            fields = (field_of(name, *it, kind) for it in blocks[name].items() if it[0] != "__typename")
            definitions.append(f"{kind} {name} {{ {' '.join(fields)} }}")
        else:  # A union becomes a scalar too, so a query that looks inside one is refused.
            definitions.append(
                f"enum {name} {{ {' '.join(enums[name])} }}" if name in enums else f"scalar {name}"
            )
    return graphql.build_schema("\n".join(definitions))
