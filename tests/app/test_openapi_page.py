import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = "--disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def execute(running, store):
    """Return a function that fills in a route's form as far as it is told, and presses Execute."""
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with running("serve", "--store", store) as (address, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser, args=QUIET.split()).new_page()
        page.goto(f"{address}/docs")

        def press(method, path, **fields):
            route = page.locator(f".opblock-{method}", has=page.locator(f'[data-path="{path}"]'))
            route.locator(".opblock-summary-control").click()
            route.get_by_role("button", name="Try it out").click()
            for name, value in fields.items():
                if name == "id":
                    route.get_by_placeholder("id").fill(value)
                    continue
                row = route.locator(f'[data-property-name="{name}"]')
                if name == "files":
                    row.get_by_role("button", name="Add").click()
                row.locator("input[type=file]").set_input_files(value)
            with page.expect_response(f"{address}/scenes**", timeout=60_000) as answered:
                route.get_by_role("button", name="Execute").click()
            route.get_by_role("button", name="Cancel").click()
            route.locator(".opblock-summary-control").click()
            return answered.value

        yield press


def test_every_route_works_as_the_page_fills_it_in(execute, room_file, scene):
    uploaded = execute("post", "/scenes", scan=room_file)
    assert uploaded.status == 201, uploaded.text()
    assert uploaded.json()["objects"] == len(scene.objects)
    own = {"id": uploaded.json()["id"]}
    for route, ask in (("ground", scene.ground), ("prune", scene.pruning)):
        answer = execute("post", f"/scenes/{{id}}/{route}", **own).json()
        assert answer == ask("the chair by the window").to_dict()
    assert execute("get", "/scenes/{id}/picture", **own).headers["content-type"] == "image/png"
    assert execute("get", "/scenes/{id}/objects", **own).json()["objects"]
    assert execute("get", "/scenes/{id}", **own).json() == uploaded.json()
    assert own | {"name": "room.ply"} in execute("get", "/scenes").json()
    assert execute("delete", "/scenes/{id}", **own).status == 204


def test_the_optional_files_can_be_chosen(execute, store, room_file, objects_file, living_room):
    (texture := objects_file.with_name("texture.png")).write_bytes(b"unused")
    opened = execute("post", "/scenes", scan=room_file, objects=objects_file, files=texture).json()
    assert opened["objects"] == len(living_room[2])
    assert (store / opened["id"] / "files" / "texture.png").read_bytes() == b"unused"
