"""A certificate chain as public sites have it: a root, an intermediate, and a leaf for each host."""

import subprocess
from pathlib import Path

KEYS = {"rsa": ["rsa:2048"], "ecdsa": ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]}
# As at Let's Encrypt, the authorities of an ECDSA chain have larger keys than its leaf.
AUTHORITY_KEYS = {"rsa": ["rsa:2048"], "ecdsa": ["ec", "-pkeyopt", "ec_paramgen_curve:P-384"]}
AUTHORITY = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]


def issue(folder: Path, name: str, key: list[str], extensions: list[str], issuer: str | None) -> None:
    command = ["openssl", "req", "-x509", "-days", "30", "-subj", f"/CN={name}", "-out", f"{name}.pem", *key]
    command += [word for extension in extensions for word in ("-addext", extension)]
    if issuer:
        command += ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def make_chains(folder: Path, kind: str, addresses: list[str]) -> None:
    """Writes root.pem, leaf.key, and ADDRESS.pem with each host's leaf and the intermediate."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, issuer in [("root", None), ("intermediate", "root")]:
        issue(folder, name, ["-noenc", "-keyout", f"{name}.key", "-newkey", *AUTHORITY_KEYS[kind]], AUTHORITY, issuer)
    issue(folder, "leaf", ["-noenc", "-keyout", "leaf.key", "-newkey", *KEYS[kind]], [], "intermediate")
    # nginx reads it for each handshake, after it has given up root.
    (folder / "leaf.key").chmod(0o644)
    intermediate = (folder / "intermediate.pem").read_text()
    for address in addresses:
        extensions = ["basicConstraints=critical,CA:FALSE", f"subjectAltName=IP:{address}"]
        issue(folder, address, ["-key", "leaf.key"], extensions, "intermediate")
        chain = folder / f"{address}.pem"
        chain.write_text(chain.read_text() + intermediate)
