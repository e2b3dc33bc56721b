"""An OpenAI-compatible chat endpoint, with every reply kept in a folder."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from holdfast.base.files import replace_file
from holdfast.bench.papers.in_context.prompts import Messages
from holdfast.errors import HoldfastError

DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"

# The client waits as long as the server asks, or else from 0.5 to 8 seconds: a minute in all.
RETRIES = 10
_RESUME = "Replies so far are saved: the same command goes on from there."


class Endpoint:
    def __init__(
        self, url: str, model: str, temperature: float | None, key_variable: str | None, out: Path
    ) -> None:
        try:
            import openai
        except ImportError:
            raise HoldfastError("in-context needs openai: pip install 'holdfast[llm]'.") from None
        self.url, self.folder, self._key = _checked(url), out / "replies", _key(key_variable)
        self.model = model
        self._options: dict[str, Any] = {} if temperature is None else {"temperature": temperature}
        # A local server needs no key, but the client insists on one.
        self._client = openai.OpenAI(
            base_url=self.url, api_key=self._key or "none", max_retries=RETRIES
        )

    def reply(self, messages: Messages, notes: dict[str, Any]) -> str:
        """`notes` are stored beside the reply, for whoever reads the folder."""
        request = json.dumps([self.url, self.model, self._options, messages], sort_keys=True)
        path = self.folder / f"{hashlib.sha256(request.encode()).hexdigest()[:32]}.json"
        try:
            if not path.exists():
                self.folder.mkdir(parents=True, exist_ok=True)
                record = {"model": self.model, **notes, "reply": self._ask(messages)}
                replace_file(path, json.dumps(record, indent=1).encode())
            return str(json.loads(path.read_bytes())["reply"])
        except OSError as error:
            raise HoldfastError(
                f"Cannot keep replies in {self.folder}: {error.strerror}. Choose another --out."
            ) from error
        except HoldfastError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise HoldfastError(f"{path} is damaged. Remove it, and it is asked again.") from error

    def _ask(self, messages: Any) -> str:
        import openai

        request = {"model": self.model, "messages": messages, **self._options}
        try:
            answer = self._client.chat.completions.create(**request)
            # Some gateways report a failure in the body of a 200.
            if not (failure := getattr(answer, "error", None)):
                return self._hidden(str(answer.choices[0].message.content or ""))
            problem = f"answered with an error: {self._hidden(str(failure))[:300]}."
        except openai.APIStatusError as error:
            if error.code == "content_filter":
                return ""
            remedy = {
                401: "Put the key in OPENAI_API_KEY, or name its variable with --key-env.",
                404: "Check --model, and that --url ends as the service says, often in /v1.",
                400: "If the prompt is too long, lower --shots.",
            }.get(error.status_code, "")
            problem = (
                f"answered {error.status_code}: {self._hidden(str(error.body))[:300]}. {remedy}"
            )
        except openai.APIConnectionError:
            problem = "does not answer. Check --url, and that the server runs."
        except (AttributeError, IndexError, TypeError, ValueError):
            problem = "sent something that is not a chat completion. Check --url."
        raise HoldfastError(f"{self.url} {problem.strip()} {_RESUME}")

    def _hidden(self, text: str) -> str:
        """Some servers quote the key back. A short one is a placeholder, and may be any word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.username or parts.password or parts.query:
        # The address is not repeated, since it may hold a secret.
        raise HoldfastError(
            "--url must be like http://localhost:8080/v1, with no password or query in it. A key "
            f"goes in the environment variable {DEFAULT_KEY_VARIABLE}."
        )
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")


def _key(variable: str | None) -> str:
    key = os.environ.get(variable or DEFAULT_KEY_VARIABLE, "").strip()
    if variable and not key:
        raise HoldfastError(
            "The variable that --key-env names is not set. Give its name, not the key itself."
        )
    if not (key.isascii() and key.isprintable()):
        raise HoldfastError("The key has a line break or an unusual character. Copy it again.")
    return key
