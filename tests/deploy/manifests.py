import yaml

from tests.cli.command import ROOT

DEPLOY = ROOT / "server/deploy"
RESOURCES = list(yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text()))
POD = RESOURCES[0]["spec"]["template"]["spec"]
(CONTAINER,) = POD["containers"]
