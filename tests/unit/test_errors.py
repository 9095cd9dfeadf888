"""Error messages."""

import pytest

from diabetes.errors import redact_credentials


@pytest.mark.parametrize(
    "uri",
    ["https://ann:s3cret@host/x", "postgresql://ann:s3c@r/et@host/db", "http://host/?token=s3cret"],
)
def test_credentials_are_redacted(uri):
    assert "s3c" not in redact_credentials(f"cannot reach {uri} today")
    assert "host" in redact_credentials(uri)
