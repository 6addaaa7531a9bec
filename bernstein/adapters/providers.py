"""The variables of the model providers, for agents that can talk to any of them."""

ANY_PROVIDER = (
    *("ANTHROPIC_*", "OPENAI_*", "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    *("OPENROUTER_API_KEY", "DEEPSEEK_API_KEY", "MISTRAL_API_KEY", "GROQ_API_KEY", "XAI_API_KEY"),
    *("OLLAMA_API_BASE", "OLLAMA_HOST"),
)
"""Cloud credentials such as AWS_* open far more than a model, so they need `pass_env`."""
