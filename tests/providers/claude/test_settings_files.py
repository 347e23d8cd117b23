import json

import pytest

from shepherd.providers.claude import files, private_config
from shepherd.providers.claude.model_route import read_settings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_apply_in_each_encoding_that_claude_code_reads(tmp_path, encoding):
    rules, path = {"deny": ["WebFetch"]}, tmp_path / "settings.json"
    settings = {"language": "français", "disableAllHooks": True, "permissions": rules}
    path.write_text(json.dumps(settings, ensure_ascii=False), encoding)

    assert read_settings(path)["permissions"] == rules
    assert json.loads(private_config.settings(tmp_path, unattended=True))["permissions"] == rules
    assert files.hooks_disabled_by(tmp_path, files.Folder(tmp_path)) == path
