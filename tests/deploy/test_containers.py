"""What can be checked with no container engine. test_proxy.py runs the pod's arguments."""

import json
import re

import pytest
import typer

import mner
from mner.cli.main import app
from mner.wire import SERVICE_NAME
from mner_server.scheduling import Limits
from tests.cli.command import ROOT
from tests.deploy.manifests import CONTAINER, DEPLOY, POD, RESOURCES

DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")


def parsed(arguments):
    """Raises on a flag or a value that the command does not take."""
    name, *flags = arguments
    return typer.main.get_command(app).commands[name].make_context(name, flags).params


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource["kind"])
def test_the_manifests_fit_the_kubernetes_schema(resource):
    validator = pytest.importorskip("kubernetes_validate")
    validator.validate(resource, "1.34", strict=True)
    with pytest.raises(validator.ValidationError):
        validator.validate(resource | {"spec": resource["spec"] | {"typo": 1}}, "1.34", strict=True)


def test_the_image_and_the_pod_serve_alike_on_the_ports_that_they_declare():
    settings = parsed(CONTAINER["args"])
    assert parsed(json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.M)[1])) == settings
    ports = [settings[name] for name in ("port", "health_port", "metrics_port")]
    assert [port["containerPort"] for port in CONTAINER["ports"]] == ports
    assert f"EXPOSE {' '.join(map(str, ports))}\n" in DOCKERFILE
    for kind in ("startup", "readiness", "liveness"):
        probe = CONTAINER[f"{kind}Probe"]["grpc"]
        assert probe["port"] == settings["health_port"]
        assert probe.get("service", "") in ("", SERVICE_NAME)
    assert CONTAINER["image"] == f"mner:{mner.__version__}"


def test_a_pod_has_time_to_drain():
    pause = CONTAINER["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert POD["terminationGracePeriodSeconds"] > pause + Limits().drain_seconds


def test_the_build_context_holds_just_what_the_dockerfile_copies():
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.M)
    sources = {source for copy in copies for source in copy.split()}
    assert sources == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / source).exists() for source in sources)
