"""A container of Azurite, whose own SDK puts the blobs there."""

import base64
import datetime

import pytest
from azure.storage.blob import BlobServiceClient, generate_container_sas
from conftest import free_port, serving

KEY = base64.b64encode(b"a made-up key").decode()


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    port = free_port()
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", str(port)]
    command += ["--disableTelemetry", "--skipApiVersionCheck"]
    command += ["--location", str(tmp_path_factory.mktemp("azurite"))]
    with serving(command, port, AZURITE_ACCOUNTS=f"dummy:{KEY}"):
        yield f"http://127.0.0.1:{port}/dummy"


@pytest.fixture(scope="module")
def connection(endpoint):
    return (
        f"DefaultEndpointsProtocol=http;AccountName=dummy;AccountKey={KEY};BlobEndpoint={endpoint}"
    )


@pytest.fixture(scope="module")
def container(connection):
    container = BlobServiceClient.from_connection_string(connection).create_container("box")
    container.upload_blob("in/day=1/a.csv", b"n\n1\n")
    container.upload_blob("in/day=2/a.csv", b"n\n2\n")
    return container


def test_blobs_are_listed_read_and_written(sipql, connection, container):
    sipql.variables["AZURE_STORAGE_CONNECTION_STRING"] = connection
    assert sipql("FROM 'az://box/in'") == ["1,1", "2,2"]
    assert sipql("SELECT n FROM 'az://box/in/*/*.csv' WHERE day = 2") == ["2"]
    assert sipql("SELECT n FROM 'abfss://box@dummy.dfs.core.windows.net/in/day=1/a.csv'") == ["1"]
    rows = "(SELECT md5(range::VARCHAR) AS word FROM range(300000))"
    sipql(f"COPY {rows} TO 'az://box/large.csv'; COPY {rows} TO 'large.csv'")
    assert (
        container.download_blob("large.csv").readall() == (sipql.folder / "large.csv").read_bytes()
    )
    assert sipql("SELECT count(DISTINCT word) FROM 'az://box/large.csv'") == ["300000"]
    for day in (1, 2):
        sipql(f"COPY (SELECT {day} AS day, 0 AS n) TO 'az://box/out' (PARTITION_BY day, OVERWRITE)")
    assert list(container.list_blob_names(name_starts_with="out")) == ["out/day=2/data_0.csv"]


def test_a_signature_reads_and_is_never_shown(sipql, endpoint, container):
    tomorrow = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1)
    sas = generate_container_sas("dummy", "box", KEY, permission="rl", expiry=tomorrow)
    anonymous = (
        f"CREATE SECRET (TYPE azure, CONNECTION_STRING 'AccountName=dummy;BlobEndpoint={endpoint}"
    )
    secret = f"{anonymous};SharedAccessSignature={sas}');"
    assert sipql(f"{secret} SELECT sum(n) FROM 'az://box/in/**'") == ["3"]
    error = sipql.error(f"{secret} COPY (SELECT 1) TO 'az://box/no.csv'")
    assert "403" in error and sas.split("sig=")[1][:12] not in error
    assert "403" in sipql.error(f"{anonymous}'); FROM 'az://box/in/day=1/a.csv'")
    assert "no storage account" in sipql.error("FROM 'az://box/in/day=1/a.csv'")
