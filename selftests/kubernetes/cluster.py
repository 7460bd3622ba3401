# SPDX-License-Identifier: MIT
"""A real cluster: its control plane on loopback, and one node in a VM."""

import contextlib
import json
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from guest import Shell
from ktap import wait_for
from suite import CACHE, TOP

BIN = CACHE / "kubernetes/bin"
NODE = "vgpu-host"
IMAGE = "localhost/peek:1"
AS_THE_VM_SEES_US = "10.0.2.100"
SECONDS = 300
# No controller runs, to make accounts or to lift a new node's taint.
UNSERVED = "ServiceAccount,TaintNodesByCondition"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class Cluster:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack, self.port = stack, free_port()
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.token = secrets.token_hex()
        self.configure()
        self.start_control_plane()
        self.install_chart()
        self.shell = stack.enter_context(Shell(
            [str(TOP / "qemu-configs/vm-run"), "--reach", str(self.port),
             "--"]))
        self.shell.send(f"PATH={Path(__file__).parent}:{BIN}:$PATH; "
                        f"export CLUSTER={self.home} SERVER="
                        f"https://{AS_THE_VM_SEES_US}:{self.port}")

    def configure(self) -> None:
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
             "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test",
             "-addext", f"subjectAltName=IP:127.0.0.1,IP:{AS_THE_VM_SEES_US}",
             "-keyout", "key", "-out", "ca.crt"], cwd=self.home, check=True,
            capture_output=True)
        (self.home / "users").write_text(
            f"{self.token},admin,1,system:masters\n")
        for name, host in ("here", "127.0.0.1"), ("node", AS_THE_VM_SEES_US):
            (self.home / name).write_text(json.dumps({
                "apiVersion": "v1", "kind": "Config", "current-context": "c",
                "clusters": [{"name": "c", "cluster": {
                    "server": f"https://{host}:{self.port}",
                    "certificate-authority": "ca.crt"}}],
                "users": [{"name": "c", "user": {"token": self.token}}],
                "contexts": [{"name": "c",
                              "context": {"cluster": "c", "user": "c"}}]}))

    def spawn(self, program: str, **options: object) -> None:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", BIN / program,
             *(f"--{name.replace('_', '-')}={value}"
               for name, value in options.items())],
            cwd=self.home, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT,
            stdout=self.stack.enter_context(
                open(self.home / f"{program}.log", "w")))
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)

    def start_control_plane(self) -> None:
        store = f"http://127.0.0.1:{free_port()}"
        self.spawn("etcd", listen_client_urls=store,
                   advertise_client_urls=store,
                   listen_peer_urls=f"http://127.0.0.1:{free_port()}")
        self.spawn(
            "kube-apiserver", etcd_servers=store, bind_address="127.0.0.1",
            secure_port=self.port, advertise_address=AS_THE_VM_SEES_US,
            tls_cert_file="ca.crt", tls_private_key_file="key",
            token_auth_file="users", authorization_mode="RBAC",
            service_account_issuer="test", service_account_key_file="ca.crt",
            service_account_signing_key_file="key",
            service_cluster_ip_range="10.96.0.0/24",
            disable_admission_plugins=UNSERVED)
        try:
            wait_for(lambda: not self.attempt("get", "--raw", "/readyz")
                     .returncode, "the API server", SECONDS)
        except AssertionError:
            log = (self.home / "kube-apiserver.log").read_text()
            raise AssertionError(f"there is no API server:\n{log[-3000:]}")
        self.spawn("kube-scheduler", kubeconfig="here", leader_elect="false",
                   secure_port=0)

    def install_chart(self) -> None:
        """The plugin gets the rights that the chart gives, and no more."""
        subprocess.run(
            [BIN / "helm", "install", "vgpu", "--kubeconfig", "here", "--set",
             f"image={IMAGE}", "--namespace", "kube-system",
             "--set", "trustedNamespaces={other,default}",
             TOP / "packaging/kubernetes/chart"], cwd=self.home, check=True,
            env={"HOME": str(self.home)}, stdout=subprocess.DEVNULL)
        (self.home / "token").write_text(self.kubectl(
            "create", "token", "-n", "kube-system", "vgpu-device-plugin"))

    def plugin_pod(self) -> dict[str, Any]:
        """The chart's, with what controllers and a pod network would add."""
        self.kubectl("create", "configmap", "-n", "kube-system", "ca",
                     f"--from-file={self.home}/ca.crt")
        spec = json.loads(self.kubectl(
            "get", "daemonset", "-n", "kube-system", "vgpu-device-plugin",
            "-o", "jsonpath={.spec.template.spec}"))
        spec.update(hostNetwork=True, dnsPolicy="Default")
        spec["volumes"].append({"name": "account", "projected": {"sources": [
            {"serviceAccountToken": {"path": "token"}},
            {"configMap": {"name": "ca"}}]}})
        plugin, = spec["containers"]
        plugin["command"] = ["/bin/vgpu-device-plugin"]
        plugin["volumeMounts"].append({
            "name": "account",
            "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"})
        plugin["env"] += [
            {"name": "KUBERNETES_SERVICE_HOST", "value": AS_THE_VM_SEES_US},
            {"name": "KUBERNETES_SERVICE_PORT", "value": str(self.port)}]
        return {"apiVersion": "v1", "kind": "Pod", "spec": spec,
                "metadata": {"name": "plugin", "namespace": "kube-system"}}

    def attempt(self, *args: str,
                text: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            [BIN / "kubectl", "--kubeconfig", self.home / "here", *args],
            input=text, text=True, capture_output=True, timeout=SECONDS,
            env={"HOME": str(self.home)})

    def kubectl(self, *args: str, text: str = "") -> str:
        result = self.attempt(*args, text=text)
        assert not result.returncode, f"kubectl {args}: {result.stderr}"
        return result.stdout

    def get(self, kind: str) -> dict[str, Any]:
        return {item["metadata"]["name"]: item for item in json.loads(
            self.kubectl("get", kind, "-o", "json"))["items"]}
