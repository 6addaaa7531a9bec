"""The task server: REST, server-sent events, A2A and the web dashboard, over one `Orchestrator`."""


def require_extra() -> None:
    from bernstein.plugins import require

    require("server", "fastapi", "hypercorn", "prometheus_client")
