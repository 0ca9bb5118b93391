"""`answer` reads a reply as a person would, and never guesses between two answers."""

import random

import pytest

from workbench.graders.answer_text import labels_among, mark

QUEUES = ["billing", "delivery", "login", "spam", "not spam", "card_arrival"]
QUESTION = "Ann has 17 mugs and sells 5.\nA. Paris\nB. Rome\nC. Vitamin D\nD. Oslo"


def read(reply, expected, **more):
    labels = QUEUES if expected in QUEUES else ()
    return mark(reply, [expected], question=QUESTION, labels=labels, **more)


RIGHT = {
    "1000": [
        *("1,000", "$1000.00", "So 4 × 250 = **1000**.", "4*250=1000", "One thousand."),
        *("Step 1: 2 + 2 = 4\nStep 2: 4 x 250 = 1000", r"\(\boxed{1{,}000}\) for 3 people"),
        *("900 is wrong; it is 1000", "1000\n\nShe sold 3 boxes.", '{"answer": 1000, "n": 2}'),
        *("The answer is 1000, because 4 boxes hold 250.", "It makes 2 lots.\n#### 1,000"),
        *("The answer is 900. No. The final answer is 1000.", "She has 1000 after selling 5."),
        *("1. Take 4.\n2. That makes 1000 mugs.", "500 * 2 = 1000. So she gets 1000 for 2 days."),
        "It comes to $1,000.00 in all.\n\nHope this helps! 😊 Want me to show 2 other ways?",
        "In total that makes 1000.\n\n*Note: this assumes that a month has 30 days.*",
        "1000\n\nExplanation: we take 15 and add 5 to get 20, then carry on.",
        "So, it will take 1000 hours (that's about 41.5 days).",
        "Step 1: 12 x 2 = 24.\nTherefore, she has **1000** left after 3 days.",
    ],
    "($750.88)": ["It is -750.88."],
    "1.234,50 €": ["The total is €1,234.50."],
    "12.5%": ["12.5%", "It is 12.5", "0.125"],
    "28/04/2025": ["2025-04-28"],
    "17": ["She has **17** left after 3 days."],
    "12": ["After selling 5 of the **17** mugs she has 12."],
    "-3": ["-3", "2 - 5 = −3", "-$3"],
    "0.5": ["1/2", r"\frac{1}{2}", ".50", "It is 0.5, or 1/2."],
    "B": [
        *("(B)", "**B.**", "Answer: B", "b", "B. Rome", "A good guess is B.", "I think B"),
        *("It is Rome.", "Not A but B", "B is correct, and C is a vitamin.", "B\n\nOslo is cold."),
    ],
    "C": ["C. Vitamin D"],
    "billing": [
        *("Billing.", "This is a billing issue", "Queue: billing\nThe login works."),
        *("It is about billing, not delivery.", "Send it to billing because the login works."),
    ],
    "not spam": ["This is not spam."],
    "card_arrival": ["Card arrival"],
    "yes": ["Yes, there is no doubt."],
    "New York": [
        '**"new  york"**.',
        "The answer is New York.",
        "_New York_",
        "New York\n\nWant to know more?",
        "New York\nExplanation: it is large.",
    ],
    "can't": ["can’t"],
}
WRONG = {
    "1000": [
        "21000",
        "-1000",
        "1000 is wrong; it is 900",
        "1000.5",
        "1000 + 5 = 1005",
        "1,000,000",
    ],
    "5": [
        "25",
        "5 million",
        "5.5",
        "She had 5. Now she has 12.",
        "twenty-five",
        "She had **5**. Now she has 12.",
    ],
    "9": [
        "With **9** eggs the sum is 18.",
        "It is 9.\nNote: actually it is 18.",
        "She has **9**. That makes 18.",
    ],
    "50%": ["0.5%", "0.5 percent"],
    "B": ["Because it is C", "The answer is A. B is a city.", "Paris"],
    "spam": ["not spam"],
    "billing": ["Not billing: delivery"],
    "New York": ["York", "Not New York", "New York or Boston"],
    "007": ["7"],
}
UNCLEAR = {
    "1000": [
        *("900 or 1000", "It is between 900 and 1000.", "It is not 1000.", "I do not know."),
        *("The answer is 1000. The answer is 900.", "1000. Actually, 900.", "More than 1000"),
        *("The answer is 900-1000.", "1000 + 5", "1000\nThe total is 900."),
        *("1000\n\nExplanation: 450 x 2 = 900.", "**1000** or 900", "She has 1000 (or maybe 900)."),
        "She has **1000** cups and **900** mugs.",
    ],
    "B": ["A or B", "A. Paris\nB. Rome", "B. Paris", "B, C", "B. Or maybe D.", "(B) (C)"],
    "billing": [
        *("billing or delivery", "Billing/delivery", "This isn't about billing.", "rebilling"),
        *("Billing, delivery, login", "- billing\n- delivery", "Billing. Wait, it is delivery."),
    ],
    "delivery": ["Shipping or delivery", "I can't sort tickets. Ask the delivery team how to."],
    "no": ["There is no way to tell.", "A no-show"],
    "spam": ["It is spam-free.", "There is no spam here.", "An anti-spam notice", "spam-login"],
}


def pairs(table):
    return [(expected, reply) for expected, replies in table.items() for reply in replies]


@pytest.mark.parametrize(("expected", "reply"), pairs(RIGHT))
def test_the_right_answer_passes_however_it_is_written(expected, reply):
    assert read(reply, expected).right


@pytest.mark.parametrize(("expected", "reply"), pairs(WRONG))
def test_a_wrong_answer_is_read_and_fails(expected, reply):
    marked = read(reply, expected)
    assert not marked.right
    assert marked.read


@pytest.mark.parametrize(("expected", "reply"), pairs(UNCLEAR))
def test_a_reply_with_no_single_answer_is_not_guessed_at(expected, reply):
    marked = read(reply, expected)
    assert (marked.right, marked.read) == (False, None)


def test_a_label_inside_words_copied_from_the_question_is_no_answer():
    ticket = "Say as in: This is a payment issue.\nCan I split it over three monthly payments?"

    def is_right(reply):
        return mark(reply, ["payment"], question=ticket, labels=["payment", "login"]).right

    assert not any(
        map(is_right, ["monthly payments", "Can I split it over three monthly payments?"])
    )
    assert all(map(is_right, ["Payments.", "This is a payment issue.", "It is payment-related"]))


def test_any_of_a_list_of_answers_passes():
    assert mark("Automobile.", ["car", "automobile"]).right
    assert not mark("bus", ["car", "automobile"]).right


def test_a_number_may_be_within_a_tolerance():
    assert read("3.15", "3.14", tolerance=0.01).right
    assert not read("3.151", "3.14", tolerance=0.01).right


def test_what_was_cut_is_not_read():
    assert not read("Hello. If it is about billing", "billing", cut=True).right
    assert not read("9 x 20 = 18", "18", cut=True).right
    assert read("9 x 2 = 18. Next, take 7 and", "18", cut=True).right


def test_only_short_answers_that_recur_are_labels():
    assert labels_among(["bug", "billing", "bug"]) == ["billing", "bug"]
    assert labels_among(["Paris", "Rome", "Oslo"]) == []
    assert labels_among(["1", "2", "1"]) == []


def test_no_reply_passes_for_two_different_answers():
    rng = random.Random(1)
    words = ["the answer is", "=", "or", "not", ".", "\n", ",", "because", "**", "is", "final"]
    for answers in (["3", "30", "-3"], ["A", "B", "D"], ["billing", "delivery", "login"]):
        passed = 0
        for _ in range(150):
            reply = " ".join(rng.choices(words + answers * 2, k=rng.randint(1, 8)))
            rights = sum(read(reply, each).right for each in answers)
            assert rights <= 1, reply
            passed += rights
        assert passed > 30
