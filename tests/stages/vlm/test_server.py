import base64
import io
import json
import os
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from PIL import Image

import pruneground
from pruneground.stages.vlm.server import ServedVlm

KEY = "sk-very-secret-1234"
QWEN = "Qwen/Qwen2.5-VL-3B-Instruct"
BOX = '{"bbox_2d": [100, 100, 420, 260]}'


def completion(content=BOX, finish="stop", refusal=None, tokens=12000, **more):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    return 200, {"choices": choices, "usage": {"prompt_tokens": tokens}, **more}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        answer = self.server.answer
        self.respond(*(answer(body) if callable(answer) else answer))

    def do_GET(self):
        self.respond(200, {"data": [{"id": "other.gguf"}, {"id": "alias"}], **self.server.facts})

    def respond(self, status, body):
        self.send_response(status)
        self.send_header(
            "Content-Type", "text/html" if isinstance(body, str) else "application/json"
        )
        self.send_header("retry-after-ms", "1")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, scene):
    monkeypatch.setenv("PRUNEGROUND_VLM_KEY", KEY)
    for entry in Path(os.environ["PRUNEGROUND_CACHE"]).glob("reply-*"):
        entry.unlink()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.answer = [], completion()
        running.facts = {}
        running.url = f"http://127.0.0.1:{running.server_port}"
        Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def prune(command, room_file, server):
    def run(*more, name=QWEN, url=None):
        return command(
            "prune", room_file, "the couch", "--vlm", name, "--vlm-url", url or server.url, *more
        )

    return run


def images_in(body):
    urls = [
        part["image_url"]["url"] for part in body["messages"][0]["content"] if "image_url" in part
    ]
    assert all(url.startswith("data:image/png;base64,") for url in urls)
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def test_both_stages_make_portable_requests_that_share_a_prefix(server, command, room_file):
    status, _, _ = command(
        "ground",
        room_file,
        "the couch",
        "the pillow",
        "--vlm",
        QWEN,
        "--vlm-url",
        server.url,
        "--grounder",
        "builtin",
    )
    assert status == 0
    assert {request[:2] for request in server.requests} == {
        ("/v1/chat/completions", f"Bearer {KEY}")
    }
    bodies = [body for _, _, body in server.requests]
    assert [len(images_in(body)) for body in bodies] == [9, 2, 9, 2]
    first, second = (body["messages"][0]["content"] for body in bodies[::2])
    assert first[:-1] == second[:-1] and second[-1]["text"].endswith('"the pillow"')
    assert bodies[0]["temperature"] == 0 and bodies[0]["max_tokens"] > 0
    assert "bbox_2d" in bodies[0]["response_format"]["json_schema"]["schema"]["required"]


def test_reasoning_models_get_the_only_settings_that_they_accept(server, prune):
    prune(name="gpt-5-mini")
    body = server.requests[0][2]
    assert body["temperature"] == 1 and "max_tokens" not in body


def test_every_schema_is_strict(server, command, room_file):
    def is_closed(part):
        if not isinstance(part, dict):
            return True
        is_object = part.get("type") == "object"
        is_whole = not is_object or part["required"] == [*part["properties"]]
        return (
            is_whole
            and part.get("additionalProperties", is_object) is False
            and all(map(is_closed, part.values()))
        )

    for grounder in ("vlm", "builtin"):
        vlm = ("--vlm", QWEN, "--vlm-url", server.url)
        command("ground", room_file, "the couch", *vlm, "--grounder", grounder)
    formats = [body["response_format"]["json_schema"] for _, _, body in server.requests]
    assert len(formats) == 3 and all(own["strict"] and is_closed(own["schema"]) for own in formats)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_model_that_turns_out_to_think_is_given_room(server, scene, field):
    def answer(body):
        if body["max_tokens"] > 2000:
            return completion()
        status, cut = completion("", finish="length")
        cut["choices"][0]["message"][field] = "First, the couch"
        return status, cut

    server.answer = answer
    asked = pruneground.Scene(scene.prepared, vlm="qwen3-vl:8b", vlm_url=server.url)
    notes = [note for text in ("the couch", "the lamp") for note in asked.pruning(text).notes]
    assert len(server.requests) == 3 and not any("built-in" in note for note in notes)


def test_json_among_the_thoughts_is_the_reply(server, prune):
    server.answer = completion("")
    server.answer[1]["choices"][0]["message"]["reasoning_content"] = BOX
    status, output, _ = prune()
    assert status == 0 and "built-in" not in output


@pytest.mark.parametrize(
    ("release", "tokens", "status"), [("0.12.6", 4066, 0), ("0.12.6", 1700, 2), ("0.30.1", 4066, 2)]
)
def test_ollama_counts_the_tokens_of_images_by_its_release(server, prune, release, tokens, status):
    server.facts, server.answer = {"version": release}, completion(tokens=tokens)
    assert prune(name="qwen2.5vl:3b")[0] == status


def test_replies_are_cached_by_everything_that_was_asked_and_hold_no_key(server, prune):
    assert prune("--json") == prune("--json") and len(server.requests) == 1
    prune("--vlm-views", "1"), prune("--no-safeguards"), prune(name="qwen2.5-vl-7b")
    assert len(server.requests) == 4
    entries = list(Path(os.environ["PRUNEGROUND_CACHE"]).iterdir())
    assert not any(KEY.encode() in entry.read_bytes() for entry in entries)
    for entry in entries:
        if entry.suffix == ".json":
            entry.write_text('{"text": ')
    assert prune()[0] == 0 and len(server.requests) == 5


def test_an_evaluation_stops_when_the_server_does_and_then_resumes(server, command, data_folder):
    line = (
        "eval",
        data_folder,
        "--vlm",
        QWEN,
        "--vlm-url",
        server.url,
        "--vlm-views",
        "0",
        "--reformulator",
        "none",
    )
    server.answer = lambda body: completion() if len(server.requests) <= 3 else (401, {})
    assert command(*line)[0] == 2
    server.answer = completion()
    status, output, _ = command(*line, "--json")
    sentences = next(iter(json.loads(output)[0]["rates"].values()))["count"]
    assert status == 0 and len(server.requests) == sentences + 1


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (completion("Sure! The couch is blue."), "did not reply in JSON"),
        (completion(BOX[:-9], finish="length"), "was cut off at the token limit"),
        (completion(None, refusal="No."), "refused"),
        (completion(None, finish="content_filter"), "refused"),
        (completion(None), "did not reply in JSON"),
    ],
)
def test_a_bad_reply_falls_back_and_is_asked_again_next_time(server, prune, answer, reason):
    server.answer = answer
    status, output, _ = prune()
    assert status == 0 and f"The VLM {reason}, so the built-in pruner" in output
    server.answer = completion()
    assert "built-in" not in prune()[1]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((401, {"error": {"message": f"Incorrect API key provided: {KEY}"}}), "refused the key"),
        ((404, {"error": {"message": "model not found"}}), f"has no model {QWEN}"),
        (completion(model="other.gguf"), "it runs other.gguf"),
        (
            (400, {"error": {"message": "request exceeds the available context size"}}),
            "too small a context",
        ),
        ((500, {"error": {"message": "Context size has been exceeded."}}), "too small a context"),
        (completion(tokens=4090, system_fingerprint="fp_ollama"), "OLLAMA_CONTEXT_LENGTH"),
        (completion(tokens=900), "read only 900 tokens"),
        ((400, {"error": f"At most 1 image(s)\nfor {KEY}"}), "400: At most 1 image(s) for [key]"),
        ((200, "<html>Welcome</html>"), "does not answer like"),
        ((200, {"choices": []}), "does not answer like"),
        ((200, {"choices": [{}]}), "does not answer like"),
        ((307, {}), "answered 307"),
    ],
)
def test_a_server_that_cannot_serve_gets_one_line_and_status_2(server, prune, answer, words):
    server.answer = answer
    status, output, errors = prune()
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert words in errors and KEY not in errors
    assert {path for path, _, _ in server.requests} == {"/v1/chat/completions"}


def test_a_traceback_holds_no_key(server, scene):
    server.answer = (401, {"error": {"message": KEY}})
    with pytest.raises(pruneground.VlmError) as raised:
        pruneground.Scene(scene.prepared, vlm=QWEN, vlm_url=server.url).prune("the couch")
    assert raised.value.__context__ is None


def test_a_listed_alias_may_answer_under_another_name(server, prune):
    server.answer = completion(model="other.gguf")
    assert prune(name="alias")[0] == 0


def test_a_server_that_is_down(prune):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        status, _, errors = prune(url=f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
    assert status == 2 and "cannot be reached" in errors


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
def test_urls_as_people_paste_them(path):
    assert ServedVlm(QWEN, f" http://localhost:8080{path}").version == "http://localhost:8080/v1"


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8080",
        "http://",
        "http://localhost:x",
        f"http://me:{KEY}@localhost",
        f"http://localhost/v1?key={KEY}",
    ],
)
def test_bad_urls_are_refused_without_being_repeated(url):
    with pytest.raises(pruneground.InputError, match="URL must") as raised:
        ServedVlm(QWEN, url)
    assert KEY not in str(raised.value)


def test_a_key_for_openai_goes_to_no_other_remote_server(monkeypatch):
    monkeypatch.delenv("PRUNEGROUND_VLM_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    hosts = ("api.openai.com", "localhost", "lab.example")  # none of them is called
    assert [ServedVlm(QWEN, f"https://{h}")._client.api_key == KEY for h in hosts] == [
        True,
        True,
        False,
    ]


def test_a_proxy_does_not_get_what_is_meant_for_this_machine(server, prune, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    prune()
    assert server.requests[0][0] == "/v1/chat/completions"  # a proxy would get the whole URL


@pytest.mark.parametrize(
    ("name", "habit", "enlarged", "status", "words"),
    [
        (QWEN, "pixels", 1, 0, "read correctly"),
        ("gemini-3-pro", "1000-yx", 1, 0, "read correctly"),
        (QWEN, "1000", 1, 1, "--vlm-boxes 1000."),
        ("mine", "pixels", 1, 1, "--vlm-boxes pixels"),
        (QWEN, "pixels", 0.5, 1, "resize images 0.50 times"),
        (QWEN, "1000-yx", 1, 1, "gave no box"),
    ],
)
def test_the_self_check(server, command, red_box, name, habit, enlarged, status, words):
    def answer(body):
        (image,) = images_in(body)
        seen = image.resize((np.array(image.size) * enlarged).astype(int).tolist())
        return completion(json.dumps(red_box(seen, habit)))

    server.answer = answer
    outcome = command("check-vlm", "--vlm", name, "--vlm-url", server.url)
    assert outcome[0] == status and words in outcome[1]
