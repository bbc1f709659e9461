"""Runs the `sipql` command against real servers on 127.0.0.1, and on files of other writers.

`.ci/run` installs the servers, and names the binary in SIPQL.
"""

import os
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager

import boto3
import pytest
from botocore.exceptions import ClientError
from proxy import Proxy
from served import served

KEY_ID, SECRET = "dummykey", "dummysecret"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, **variables):
    quiet = subprocess.DEVNULL
    server = subprocess.Popen(command, env=os.environ | variables, stdout=quiet, stderr=quiet)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert server.poll() is None, f"{command[0]} has stopped"
            time.sleep(0.1)
        yield
    finally:
        server.terminate()
        server.wait()


class Sipql:
    """The command, in a folder and a home of its own, with no variables but those it is given."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {"HOME": str(folder)}

    def start(self, *arguments):
        command = [os.path.abspath(os.environ["SIPQL"]), *arguments]
        pipes = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        return subprocess.Popen(command, cwd=self.folder, env=self.variables, text=True, **pipes)

    def run(self, sql, *arguments):
        process = self.start(*arguments, "-c", sql)
        output, errors = process.communicate(timeout=120)
        return process.returncode, output, errors

    def __call__(self, sql, *arguments):
        """The lines of the result, without its header."""
        status, output, errors = self.run(sql, *arguments)
        assert status == 0, errors
        return output.splitlines()[1:]

    def error(self, sql, *arguments):
        status, output, errors = self.run(sql, *arguments)
        assert status == 1, output + errors
        return errors


@pytest.fixture
def sipql(tmp_path):
    return Sipql(tmp_path)


def s3_client(port):
    keys = dict(aws_access_key_id=KEY_ID, aws_secret_access_key=SECRET)
    return boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", **keys)


def wait_until_initialised(port):
    """MinIO listens before it can store anything, and answers 503 in between."""
    client = s3_client(port)
    for _ in range(600):
        try:
            client.create_bucket(Bucket="first")
            return
        except ClientError as error:
            if error.response["Error"]["Code"] != "XMinioServerNotInitialized":
                raise
        time.sleep(0.1)
    pytest.fail("MinIO never finished starting")


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    port = free_port()
    data = str(tmp_path_factory.mktemp("minio"))
    variables = dict(MINIO_ROOT_USER=KEY_ID, MINIO_ROOT_PASSWORD=SECRET, MINIO_UPDATE="off")
    variables |= dict(MINIO_BROWSER="off", MINIO_CALLHOME_ENABLE="off")
    with serving(["minio", "server", data, "--address", f"127.0.0.1:{port}"], port, **variables):
        wait_until_initialised(port)
        yield port


class Bucket:
    """A new bucket. sipql reaches it through `proxy`, and the test itself does not."""

    def __init__(self, port, proxy):
        self.endpoint = f"http://127.0.0.1:{port}"
        self.client = s3_client(port)
        self.name = f"b{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        self.proxy = proxy
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def remove(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self):
        found = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        return [item["Key"] for item in found]


@pytest.fixture
def bucket(minio, sipql):
    with Proxy(minio) as proxy:
        sipql.variables |= {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        sipql.variables["AWS_ENDPOINT_URL"] = proxy.url
        yield Bucket(minio, proxy)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("served")) as running:
        yield running


def certify(folder):
    """Makes the files `key` and `certificate` for 127.0.0.1."""
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=test"
    )
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*command.split(), *extensions], cwd=folder, check=True, capture_output=True)
