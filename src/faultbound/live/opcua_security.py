"""The certificates and the encryption of an OPC UA connection."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from asyncua import ua
from asyncua.crypto import security_policies, uacrypto, validator
from cryptography import x509

from faultbound.base.errors import InputError
from faultbound.live.servers import Server

# From the strongest down. Older policies are broken, and so not offered.
_POLICIES = ("Aes256Sha256RsaPss", "Aes128Sha256RsaOaep", "Basic256Sha256")


async def secure(client: Any, server: Server, endpoints: Sequence[Any]) -> None:
    """Sign and encrypt for the holder of the trusted certificate, and for no one else."""
    mode = ua.MessageSecurityMode.SignAndEncrypt
    offered = {endpoint.SecurityPolicyUri: endpoint for endpoint in endpoints if endpoint.SecurityMode == mode}
    policies = [getattr(security_policies, f"SecurityPolicy{name}") for name in _POLICIES]
    policy = next((policy for policy in policies if policy.URI in offered), None)
    if policy is None:
        raise InputError(f"it does not sign and encrypt with any of {', '.join(_POLICIES)}.")
    try:
        own, trusted = [await uacrypto.load_certificate(str(file)) for file in (server.certificate, server.trusted)]
        with suppress(x509.ExtensionNotFound, IndexError):  # servers want the name that the certificate bears
            names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        files = str(server.certificate), str(server.key), server.key_password, str(server.trusted)
        await client.set_security(policy, *files, mode)
    except (OSError, ValueError, TypeError):
        raise InputError(
            "cannot load --opcua-cert, --opcua-key or --opcua-server-cert. They must be .pem or .der files, "
            "and a locked key needs FAULTBOUND_OPCUA_KEY_PASSWORD."
        ) from None
    if uacrypto.x509_from_der(offered[policy.URI].ServerCertificate) != trusted:
        raise InputError(f"its certificate is not the trusted one in {server.trusted}.")
    client.certificate_validator = validator.CertificateValidator(validator.CertificateValidatorOptions.TIME_RANGE)
