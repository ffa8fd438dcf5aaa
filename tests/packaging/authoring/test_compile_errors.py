import shutil

import pytest


@pytest.mark.parametrize(
    ("schemes", "advice"),
    [
        ('"my-fs" => || Ok(Store)', 'cannot route the scheme "my-fs": start with a letter'),
        ('"" => || Ok(Store)', 'cannot route the scheme ""'),
        ('"a" => || Ok(Store), "a" => || Ok(Store)', '"a" is listed more than once: remove'),
        ('#[cfg(false)] "a" => || Ok(Store)', "enable at least one"),
        ('"a" => |o: &Options| o.fixed("b", "c").map(|_| Store)', "cannot have the type `&str`"),
        ('"a" => Store', "write `|| Ok(MyFilesystem)`"),
        ('"a" => || { std::env::set_var("A", "1"); Ok(Store) }', "requires unsafe block"),
    ],
)
def test_a_bad_export_says_what_to_do(run, demofs, tmp_path, schemes, advice):
    crate = shutil.copytree(demofs, tmp_path / "demofs")
    library = crate / "src/lib.rs"
    library.write_text(library.read_text().replace('"demofs" => || Ok(Store)', schemes))
    assert advice in run("cargo", "check", cwd=crate, succeeds=False).stderr


def test_panic_abort_says_what_to_do(run, demofs):
    result = run("cargo", "check", cwd=demofs, succeeds=False, CARGO_PROFILE_DEV_PANIC="abort")
    assert 'remove `panic = "abort"`' in result.stderr
