import hashlib
import os

from replate.files import digest


def test_a_replaced_file_has_a_new_digest_even_with_its_old_size_and_time(tmp_path):
    path = tmp_path / "frame"
    path.write_bytes(b"first")
    first, status = digest(path), path.stat()
    (tmp_path / "new").write_bytes(b"other")
    os.utime(tmp_path / "new", ns=(status.st_atime_ns, status.st_mtime_ns))
    (tmp_path / "new").replace(path)
    assert first != digest(path) == hashlib.sha256(b"other").hexdigest()


def test_a_digest_needs_no_writable_home(tmp_path, monkeypatch):
    path = tmp_path / "frame"
    path.write_bytes(b"pixels")
    monkeypatch.setenv("REPLATE_HOME", str(path / "home"))
    assert digest(path) == hashlib.sha256(b"pixels").hexdigest()
