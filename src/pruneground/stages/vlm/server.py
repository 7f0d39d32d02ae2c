"""A VLM behind an OpenAI-compatible chat API."""

import base64
import io
import os
import re
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import openai
from openai.types.chat import ChatCompletion
from PIL.Image import Image

from pruneground.base.errors import InputError, VlmError
from pruneground.stages.vlm import BOXED_SIDE, Prefix, UnusableReplyError, VlmReply, VlmRequest
from pruneground.stages.vlm.boxes import letters

KEY_VARIABLE = "PRUNEGROUND_VLM_KEY"
_TIMEOUT = openai.Timeout(300, connect=5)  # seconds; a CPU takes minutes over nine images
_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")
# These think before they reply, at a length that no limit of ours would suit.
_REASONER = re.compile(r"^(gpt[5-9]|o\d)|gemini|thinking")
_THINKING = 8000  # tokens, for a model that turns out to think
_OLLAMA_WITH_FLOOR = (0, 30)  # from this release, Qwen's images take at least 1,024 tokens
_MORE_CONTEXT = "give it a context of 16k tokens, or show it fewer views"
_PARTS: WeakKeyDictionary[Prefix, list[dict[str, Any]]] = WeakKeyDictionary()


class ServedVlm:
    """The model `name` on the server at `url`. Its `version` is that address."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self.version = name, _base_url(url)
        self._thinking = 0
        host = urlsplit(self.version).hostname or ""
        is_here = bool(_THIS_MACHINE.fullmatch(host))
        # A key for OpenAI must not reach someone else's server.
        fallback = os.environ.get("OPENAI_API_KEY") if is_here or host == "api.openai.com" else ""
        self._key = (os.environ.get(KEY_VARIABLE) or fallback or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("the VLM's key holds a character that no key has")
        self._client = openai.OpenAI(
            base_url=self.version,
            api_key=self._key or "none",
            timeout=_TIMEOUT,
            # Neither a redirect nor a proxy for the internet may take the scan somewhere else.
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_here),
        )

    def ask(self, request: VlmRequest) -> VlmReply:
        completion = self._complete(request)
        choices = completion.choices if isinstance(completion, ChatCompletion) else None
        if not choices or not choices[0].message:
            raise VlmError(f"{self.version} does not answer like an OpenAI-compatible server")
        self._check_model(completion)
        self._check_all_was_read(completion, request.prefix)
        choice = choices[0]
        text, extra = choice.message.content or "", choice.message.model_extra or {}
        thought = str(extra.get("reasoning_content") or extra.get("reasoning") or "")
        if (
            choice.finish_reason == "length"
            and (thought or "<think>" in text)
            and not self._thinking
        ):
            # No one switch stops the thinking on every server, and some models have none.
            self._thinking = _THINKING
            return self.ask(request)
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise UnusableReplyError("refused")
        if choice.finish_reason == "length":
            raise UnusableReplyError("was cut off at the token limit")
        first, *_ = (*(image.width for image in request.prefix.images), BOXED_SIDE)
        is_enlarged = first < BOXED_SIDE and self._is_ollama(completion) and self._enlarges_images
        # LM Studio may hold the thinking to the schema, and then write nothing else.
        return VlmReply(text.strip() or thought, BOXED_SIDE if is_enlarged else None)

    def _complete(self, request: VlmRequest) -> ChatCompletion:
        if (prefix := request.prefix) not in _PARTS:
            _PARTS[prefix] = [_text_part(prefix.instructions), *map(_image_part, prefix.images)]
        is_strict = not self.name.startswith("ft:")  # OpenAI's tuned models would refuse the limits
        body: dict[str, Any] = {
            "messages": [
                {"role": "user", "content": [*_PARTS[prefix], _text_part(request.question)]}
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": request.schema, "strict": is_strict},
            },
        }
        if _REASONER.search(letters(self.name)):
            body["temperature"] = 1  # OpenAI's accept no other
        else:
            body |= {"temperature": 0, "max_tokens": request.max_tokens + self._thinking}
        # The client's exceptions may quote the key, so none is chained to ours.
        try:
            return self._client.chat.completions.create(model=self.name, **body)
        except openai.APITimeoutError:
            problem = "did not answer in time"
        except openai.APIConnectionError:
            problem = "cannot be reached; is it running?"
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            problem = f"refused the key; set {KEY_VARIABLE} to the right one"
        except openai.APIStatusError as error:
            if error.code in ("content_filter", "content_policy_violation"):
                raise UnusableReplyError("refused") from None
            problem = self._explain(error)
        except ValueError:
            problem = "does not answer like an OpenAI-compatible server"
        raise VlmError(f"the VLM server at {self.version} {problem}")

    def _explain(self, error: openai.APIStatusError) -> str:
        said = str(
            error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        )
        said = " ".join((said.replace(self._key, "[key]") if self._key else said).split())[:200]
        if re.search(r"context|too long|too many tokens", said, re.I):
            return f"has too small a context; {_MORE_CONTEXT}. It said: {said}"
        if error.status_code == 404:
            return f"has no model {self.name}, or no chat API at that path. It said: {said}"
        return f"answered {error.status_code}: {said}"

    def _check_model(self, completion: ChatCompletion) -> None:
        """llama-server answers to any name, and the wrong name may mean the wrong kind of box."""
        asked, served = letters(self.name), letters(completion.model or "")
        if asked in served or served in asked:
            return
        with suppress(openai.APIError):
            if self.name not in [model.id for model in self._client.models.list().data]:
                raise VlmError(
                    f"the VLM server at {self.version} has no model {self.name};"
                    f" it runs {completion.model}"
                )

    def _check_all_was_read(self, completion: ChatCompletion, prefix: Prefix) -> None:
        """Ollama drops the first images of a prompt that does not fit, and does not say so."""
        is_ollama = self._is_ollama(completion)
        read = (completion.usage and completion.usage.prompt_tokens) or 0
        if not re.search(r"qwen\d+vl", letters(self.name)):
            least = len(prefix.images) * (200 if is_ollama else 48)
        elif is_ollama and read < len(prefix.images) * 1000 and self._enlarges_images:
            least = len(prefix.images) * 1000
        else:  # large images are shrunk to about a million pixels
            least = sum(min(image.width * image.height // 32**2, 900) for image in prefix.images)
        if 0 < read < least:
            raise VlmError(
                f"the VLM server at {self.version} read only {read:,} tokens of at least {least:,};"
                f" {_MORE_CONTEXT}{' (OLLAMA_CONTEXT_LENGTH=16384)' if is_ollama else ''}"
            )

    def _is_ollama(self, completion: ChatCompletion) -> bool:
        is_tagged = bool(re.fullmatch(r"[^/]+:[^/]+", self.name))
        return completion.system_fingerprint == "fp_ollama" or is_tagged

    @cached_property
    def _enlarges_images(self) -> bool:
        """Ask Ollama for its release, since one count of tokens may be whole or cut short."""
        with suppress(openai.APIError, KeyError, TypeError):
            url = self.version.removesuffix("/v1") + "/api/version"
            release = self._client.get(url, cast_to=dict[str, Any])["version"]
            return tuple(map(int, re.findall(r"\d+", release))) >= _OLLAMA_WITH_FLOOR
        return True


def _base_url(url: str) -> str:
    """Accept a server's root and its chat endpoint too."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("the VLM's URL must look like http://localhost:8080/v1")
    if parts.username or parts.password or parts.query:
        raise InputError(f"the VLM's URL must hold no login or query; a key goes in {KEY_VARIABLE}")
    path = (
        parts.path.rstrip("/").removesuffix("/chat/completions") if parts.path.strip("/") else "/v1"
    )
    return f"{parts.scheme}://{parts.netloc}{path}"


def _text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _image_part(image: Image) -> dict[str, Any]:
    image.convert("RGB").save(png := io.BytesIO(), "PNG", compress_level=1)
    url = f"data:image/png;base64,{base64.b64encode(png.getbuffer()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
