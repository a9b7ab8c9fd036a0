"""Questions come from a passage's theme as well as from its wording, and a doubtful guard does not silence them."""

FEATURES = "\n## Screens\n\n" + "".join(f"- Colour theme {number}\n" for number in range(80))
UNUSUAL = "# Bot\n\n## Sizing\n\n- Lot size: a hardcoded balance figure, when the fetch is down\n"
GUARDED = "# Bot\n\n## Execution\n\n- Failed order retry with backoff, with the same idempotency key\n"


def cited(analysis, rule):
    found = (each for each in analysis.findings if each.rule == rule)
    return [(each.severity, step.line) for each in found for step in each.steps if step.role == "silence"]


def test_a_passage_in_unknown_words_is_asked_about(review):
    assert cited(review(UNUSUAL + FEATURES), "stale-reference") == [("note", 5)]


def test_a_short_note_is_not_buried_under_questions(review):
    assert review(UNUSUAL).findings == []


def test_a_correction_withdraws_the_question(review):
    settings = '[[documents.facts]]\nsays = "cached_input"\nholds = false\nquote = "hardcoded"\n'
    assert cited(review(UNUSUAL + FEATURES, settings), "stale-reference") == []


def test_a_guard_among_fragments_is_shown_in_a_question(review):
    [question] = [each for each in review(GUARDED + FEATURES).findings if each.rule == "unsafe-retry"]
    assert (question.severity, question.confidence) == ("note", "low")
    assert "idempotency key" in " ".join(question.doubts)


def test_a_guard_in_the_settings_is_never_doubted(review):
    settings = '[[documents.facts]]\nsays = "stable_key"\n'
    assert cited(review(GUARDED + FEATURES, settings), "unsafe-retry") == []
