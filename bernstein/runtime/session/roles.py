"""A sentence for each common role. Any other name is used as it is."""

_ROLES = {
    "architect": "You are the architect. Favour simple structure and clear interfaces, and record why you chose them.",
    "backend": "You are a backend engineer. Follow the conventions that the code has, and test what you add.",
    "devops": "You look after builds and deployment. Keep them reproducible, and keep secrets out of files.",
    "docs": "You write the documentation. Check every statement and example against the code.",
    "frontend": "You are a frontend engineer. Follow the existing components, and keep the interface accessible.",
    "qa": "You write tests. Test behaviour, edge cases included, and never weaken a test to make it pass.",
    "resolver": "You resolve merge conflicts. The result must keep the intent of both sides.",
    "reviewer": "You review a change that someone else made. You change nothing yourself.",
    "security": "You are a security engineer. Fix causes, and show each fix with a test.",
}
USUAL_TEAM = tuple(role for role in _ROLES if role not in ("resolver", "reviewer"))


def describe_role(role: str) -> str:
    return _ROLES.get(role, f"Your role is: {role}. Follow the conventions that the project has.")
