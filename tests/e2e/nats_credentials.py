"""Makes what `nsc` would: an operator, accounts and users, as NATS's keys and signed tokens."""

import base64
import binascii
import json
import os
import subprocess

OPERATOR, ACCOUNT, USER, SEED = (ord(letter) - ord("A") << 3 for letter in "OAUS")
PKCS8_ED25519 = bytes.fromhex("302e020100300506032b657004220420")


def key_text(data):
    checked = data + binascii.crc_hqx(data, 0).to_bytes(2, "little")
    return base64.b32encode(checked).decode().rstrip("=")


def token_part(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Key:
    def __init__(self, folder, kind):
        secret = os.urandom(32)
        self.file = folder / f"{os.urandom(8).hex()}.der"
        self.file.write_bytes(PKCS8_ED25519 + secret)
        public = self.openssl("pkey", "-inform", "DER", "-pubout", "-outform", "DER", "-in")
        self.public = key_text(bytes([kind]) + public[-32:])
        self.seed = key_text(bytes([SEED | kind >> 5, (kind & 31) << 3]) + secret)

    def openssl(self, *words):
        return subprocess.check_output(["openssl", *words, self.file])

    def issue(self, subject, kind, **claims):
        body = {"iat": 1, "iss": self.public, "sub": subject.public, "name": kind}
        body["nats"] = {"type": kind, "version": 2, **claims}
        parts = {"typ": "JWT", "alg": "ed25519-nkey"}, body
        signed = self.file.with_suffix(".txt")
        signed.write_text(".".join(token_part(json.dumps(part).encode()) for part in parts))
        sign = "pkeyutl", "-sign", "-rawin", "-in", signed, "-keyform", "DER", "-inkey"
        return f"{signed.read_text()}.{token_part(self.openssl(*sign))}"


def unlimited(*names):
    return dict.fromkeys(("subs", "data", "payload", *names), -1)


def server_configuration(folder, account):
    """Trusts one account, which may use JetStream."""
    operator, system = Key(folder, OPERATOR), Key(folder, ACCOUNT)
    limits = unlimited("conn", "mem_storage", "disk_storage", "streams", "consumer")
    tokens = {
        system.public: operator.issue(system, "account", limits=unlimited("conn")),
        account.public: operator.issue(account, "account", limits=limits),
    }
    path = folder / "nats.conf"
    path.write_text(
        f'operator: "{operator.issue(operator, "operator")}"\nsystem_account: {system.public}\n'
        f"resolver: MEMORY\nresolver_preload: {json.dumps(tokens, indent=1)}\n"
    )
    return path


def credentials(folder, account):
    """A .creds file for a new user of the account."""
    user = Key(folder, USER)
    sections = {"NATS USER JWT": account.issue(user, "user", **unlimited())}
    sections["USER NKEY SEED"] = user.seed
    path = user.file.with_suffix(".creds")
    path.write_text(
        "".join(f"-----BEGIN {k}-----\n{v}\n------END {k}------\n\n" for k, v in sections.items())
    )
    return path
