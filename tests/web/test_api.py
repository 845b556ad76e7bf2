import asyncio
import json
import socket
import subprocess
import sys
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("fastapi")
import httpx
from fastapi.testclient import TestClient

import affordant
from affordant.io import sample
from affordant.web.app import create_app
from affordant.web.guard import is_loopback
from affordant.web.policy import Policy


def encoded(array, kind="JPEG", **options):
    buffer = BytesIO()
    Image.fromarray(array).save(buffer, kind, **options)
    return buffer.getvalue()


def test_ground_gives_the_command_lines_records_and_keeps_nothing(client, cli, coffee, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "a.jpg": encoded(coffee),
        "d.png": encoded(np.full((400, 600), 700, "u2"), "PNG"),
        "c.txt": b"500 500 300 200",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    lines = cli("ground", "a.jpg", "--depth", "d.png", "--camera", "c.txt", "--model", "fast", "--json")[1].splitlines()
    uploads = dict(zip(("image", "depth", "camera"), files.items(), strict=True))
    assert client.post("/v1/ground", files=uploads).json() == list(map(json.loads, lines))
    del uploads["camera"]
    assert client.post("/v1/ground", files=uploads, data={"camera": "500,500,300,200"}).json() == list(
        map(json.loads, lines)
    )
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_heatmaps_come_on_request(client, coffee):
    data = {"action": ["HOLD", "sit on"], "heatmaps": "true"}
    hold, sit_on = client.post("/v1/ground", files={"image": encoded(coffee)}, data=data).json()
    heatmap = np.asarray(Image.open(BytesIO(b64decode(hold["heatmap"]))))
    assert np.unravel_index(heatmap.argmax(), (400, 600))[::-1] == tuple(hold["point"])
    assert "heatmap" not in sit_on


def test_objects_are_chosen_by_name_or_pixel_or_given_as_boxes(client, fast):
    def post(**data):
        files = {"image": (str(sample.TABLE), sample.TABLE.read_bytes())}
        return client.post("/v1/ground", files=files, data={"action": "hold", **data})

    result = fast.ground(sample.TABLE, "hold")
    assert result.find("banana")
    assert post(object=["banana", "bowl"]).json() == result.records(
        each for each in result.objects if each in result.find("banana") + result.find("bowl")
    )
    (record,) = post(at="410,235", heatmaps="true").json()
    heatmap = np.asarray(Image.open(BytesIO(b64decode(record.pop("heatmap")))))
    assert [record] == result.records([result.at(410, 235)])
    assert np.unravel_index(heatmap.argmax(), (480, 640))[::-1] == tuple(record["point"])
    boxes = [[266, 342, 476, 437], [371, 161, 475, 263]]
    assert [each["object"]["box"] for each in post(boxes=json.dumps(boxes), object="all").json()] == boxes

    absent = post(object="toothbrush")
    assert (absent.json(), "no toothbrush was found" in absent.headers["Objects-Missing"]) == ([], True)
    wrong = [("object", "mugg", "nearest"), ("at", "900,5", "outside"), ("at", "x", "two numbers")]
    wrong += [("boxes", "[1, 2]", "JSON"), ("boxes", json.dumps(boxes * 40), "at most 64")]
    for field, value, cause in wrong:
        answer = post(**{field: value})
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)


def test_a_request_cannot_name_a_path(client, coffee, tmp_path):
    (tmp_path / "camera.txt").write_text("500 500 300 200")
    files = {"image": encoded(coffee), "depth": encoded(np.full((400, 600), 700, "u2"), "PNG")}
    assert client.post("/v1/ground", files=files, data={"camera": str(tmp_path / "camera.txt")}).status_code == 422
    assert client.post("/v1/ground", data={"image": str(tmp_path / "camera.txt")}).status_code == 422
    assert client.get("/static/%2e%2e/app.py").status_code == 404


def test_awkward_files_give_the_librarys_result_or_their_cause(client, fast, shared):
    for path in (path for path in (shared / "awkward").rglob("*") if path.is_file()):
        answer = client.post("/v1/ground", files={"image": (path.name, path.read_bytes())})
        try:
            assert answer.json() == [each | {"image": path.name} for each in fast.ground(path).records()]
        except affordant.AffordantError as error:
            assert (answer.status_code, answer.json()["detail"]) == (422, str(error).replace(str(path), path.name))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "http://localhost:8000"}, 200),
        ({"Host": "site.example"}, 403),
        ({"Host": "127.0.0.1.site.example:8000"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "http://localhost:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, headers, status):
    assert client.get("/v1/model", headers=headers).status_code == status


def test_any_address_but_loopback_gets_a_printed_token_and_needs_it(cli, monkeypatch):
    assert list(filter(is_loopback, ("127.0.0.1", "::1", "0.0.0.0", "::", "192.168.0.2"))) == ["127.0.0.1", "::1"]
    apps = []
    monkeypatch.setattr("affordant.web.guard.is_loopback", lambda host: False)  # it still listens on loopback
    monkeypatch.setattr("uvicorn.Server.run", lambda self, sockets: apps.append(self.config.app))
    token = cli("serve", "--model", "fast", "--port", 0)[2].split("#token=")[1].split()[0]
    client = TestClient(apps[0], "http://robot.local")
    given = ({}, {"Authorization": f"Bearer {token[:-1]}"}, {"Authorization": f"Bearer {token}"})
    assert [client.get("/v1/model", headers=each).status_code for each in given] == [401, 401, 200]
    assert client.post("/v1/teach/save", json={"name": "a"}).status_code == 401
    assert client.get("/healthz").status_code == client.get("/").status_code == 200


def test_a_full_queue_answers_503_and_health_still_answers(service, tmp_path, coffee, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr("affordant.web.trying.preview", lambda photo: release.wait(30) and None)
    transport = httpx.ASGITransport(create_app(service, tmp_path, Policy(max_queue=3)))

    async def crowd():
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            calls = [
                asyncio.create_task(client.post("/v1/preview", files={"image": encoded(coffee)})) for _ in range(4)
            ]
            (refused,), _ = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
            health = await client.get("/healthz")
            release.set()
            return refused.result(), health, await asyncio.gather(*calls)

    refused, health, answers = asyncio.run(crowd())
    assert (refused.status_code, refused.headers["Retry-After"], health.status_code) == (503, "1", 200)
    assert sorted(each.status_code for each in answers) == [200, 200, 200, 503]


@pytest.fixture(scope="module")
def address(serve, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("workspace"), "--max-upload", "2") as address:
        yield address


@pytest.mark.parametrize("framing", ["Content-Length: 900000000", "Transfer-Encoding: chunked"])
def test_a_large_upload_gets_413_before_it_ends(address, framing):
    kind = "Content-Type: multipart/form-data; boundary=b"
    head = f"POST /v1/ground HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n{kind}\r\n\r\n"
    part = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n' + bytes(2_100_000)
    with socket.create_connection(("127.0.0.1", urlsplit(address).port), timeout=30) as connection:
        connection.sendall(head.encode() + (b"%x\r\n%s\r\n" % (len(part), part) if "chunked" in framing else b""))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_many_clients_each_get_their_own_answer(address, fast, coffee):
    photos = [encoded(coffee[:, 10 * index :]) for index in range(8)]
    with ThreadPoolExecutor(8) as pool, httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
        answers = list(
            pool.map(lambda photo: client.post("/v1/ground", files={"image": ("image bytes", photo)}).json(), photos)
        )
    assert answers == [fast.ground(photo).records() for photo in photos]


def test_schemathesis_finds_no_fault(address, tmp_path):
    pytest.importorskip("schemathesis")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    call = ["run", f"{address}openapi.json", "--checks", checks, "--max-examples", "10", "--seed", "1"]
    done = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", *call], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]
    assert "passed" in done.stdout
