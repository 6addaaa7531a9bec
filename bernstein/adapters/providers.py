"""The variables of the model providers, and of the clouds that resell their models."""

from bernstein.adapters.contract import Cloud

CLOUD_SETTINGS = (
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
    *(
        "VERTEX_LOCATION",
        "VERTEXAI_LOCATION",
        "VERTEXAI_PROJECT",
        "GOOGLE_CLOUD_LOCATION",
        "GOOGLE_CLOUD_PROJECT",
    ),
)
"""No secrets. Without them, an agent that finds a login on disk sends the code to a default region or account."""

ANY_PROVIDER = (
    *("ANTHROPIC_*", "OPENAI_*", "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    *("OPENROUTER_API_KEY", "DEEPSEEK_API_KEY", "MISTRAL_API_KEY", "GROQ_API_KEY", "XAI_API_KEY"),
    *("OLLAMA_API_BASE", "OLLAMA_HOST", *CLOUD_SETTINGS),
)

# These open far more than a model, so only an agent that is set to use that cloud gets them.
BEDROCK = Cloud("Amazon Bedrock", ("AWS_*",), "run `aws sso login`, or export AWS credentials")
VERTEX = Cloud(
    "Google Vertex AI",
    (
        *("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*", "GOOGLE_VERTEX_*", "GOOGLE_EXTERNAL_ACCOUNT_*"),
        *("GCLOUD_PROJECT", "CLOUDSDK_*"),
    ),
    "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS",
)
AZURE = Cloud(
    "Microsoft Foundry",
    (
        *("AZURE_CLIENT_*", "AZURE_TENANT_ID", "AZURE_CONFIG_DIR", "AZURE_AUTHORITY_HOST", "AZURE_API_*"),
        *("AZURE_FEDERATED_TOKEN_FILE", "AZURE_TOKEN_CREDENTIALS", "AZURE_OPENAI_*", "AZURE_RESOURCE_NAME"),
    ),
    "run `az login`, or export the resource's key",
)
_BY_PREFIX = {
    **dict.fromkeys(("bedrock", "amazon-bedrock"), BEDROCK),
    **dict.fromkeys(("vertex_ai", "google-vertex", "google-vertex-anthropic"), VERTEX),
    "azure": AZURE,
}


def cloud_of_model(model: str | None) -> tuple[str, ...]:
    """The variables that a model such as `bedrock/NAME` needs."""
    cloud = _BY_PREFIX.get((model or "").partition("/")[0])
    return cloud.variables if cloud else ()


def is_on(switch: str | None) -> bool:
    return (switch or "").strip().lower() in ("1", "true", "yes", "on")
