"""The status task."""

from tests.rig import Rig


def test_status_tells_all_but_secrets():
    secrets = {
        "hf_token": "secret1",
        "bucket_secret_access_key": "secret2",
        "vllm_extra_args": ("--api-key=secret3", "--hf-token", "secret4"),
    }
    with Rig(**secrets, bucket_endpoint_url="http://me:secret5@127.0.0.1:1/?secret6") as rig:
        status = rig.run({"task": " Status"})
    assert (status["model"], status["device"], status["engine"]["health"]) == ("zai-org/GLM-OCR", "cpu", "healthy")
    assert (status["versions"]["runpod"], status["settings"]["CONCURRENCY"]) == ("1.12.0", 16)
    assert "secret" not in str(status)
