"""Trying each endpoint's certificates before a run."""

import ssl

import httpx

from bernstein.errors import InputError
from bernstein.http_client import client_options
from bernstein.runtime.preflight.checks import ProposedRun
from bernstein.sandboxes.airgap import check_allowed
from bernstein.tls import RotatingContext, TlsSource

ANSWER_SECONDS = 10


def check(run: ProposedRun) -> list[str]:
    """One that is down is only warned of: a run waits for its providers, and may have others."""
    warnings = []
    for endpoint in run.settings.endpoints:
        if not endpoint.url.startswith("https://"):
            raise InputError(f"endpoints: {endpoint.url} must begin with https://.")
        if run.settings.cluster.address:  # The files are the workers'.
            continue
        check_allowed(run.settings, "the endpoint", endpoint.url)
        context = RotatingContext(
            TlsSource.of(endpoint, run.project.repository.root, run.project.environment)
        )
        refused = (
            f"The endpoint {endpoint.url} refuses this machine. Check that it trusts your tls_cert or SVID."
        )
        try:
            with httpx.Client(**client_options(ANSWER_SECONDS, context)) as client:
                answer = client.get(endpoint.url)
        except httpx.HTTPError as error:
            cause: BaseException | None = error
            while cause and not isinstance(cause, ssl.SSLError):
                cause = cause.__cause__ or cause.__context__
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise InputError(
                    f"The certificate of {endpoint.url} is not accepted: "
                    f"{str(getattr(cause, 'verify_message', cause)).rstrip('.')}. Check its tls_ca and tls_server_name."
                ) from None
            if cause and "ALERT" in str(cause):
                raise InputError(f"{refused} ({cause})") from None
            warnings.append(f"The endpoint {endpoint.url} does not answer: {error}")
            continue
        if (
            answer.status_code in (400, 495, 496) and "certificate" in answer.text.lower()
        ):  # As nginx says it.
            raise InputError(refused)
    return warnings
