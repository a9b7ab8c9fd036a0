"""Changes to source that must change no finding."""

from benchmarks.corpus.rewrites import additions, helpers, layout, moving, renaming
from benchmarks.corpus.rewrites.editing import Rewrite

REWRITES: dict[str, Rewrite] = {
    rewrite.__name__: rewrite
    for rewrite in (
        renaming.meaningless_names,
        renaming.rename_locals,
        layout.blank_lines,
        layout.add_comments,
        layout.reformat,
        layout.save_on_windows,
        helpers.extract_helpers,
        helpers.inline_helpers,
        helpers.move_handlers,
        moving.move_to_other_files,
        additions.add_callers,
        additions.add_adapters,
        additions.add_tests_of_another_order,
    )
}
