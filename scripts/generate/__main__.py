"""`make generate` runs this, with the freshly built module on the path."""

from generate import ROOT
from generate.files import generated_files

for path, text in generated_files().items():
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
        print("Wrote", path.relative_to(ROOT))
