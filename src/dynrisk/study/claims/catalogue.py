"""The summaries, tables and figures that set this run against the thesis."""

from dynrisk.study.items import Item
from dynrisk.study.thesis import catalogue as thesis

TITLE = "The thesis's claims"
QUESTION = "Do the claims of Polak's thesis on personalised screening intervals hold?"
INTRODUCTION = (
    "The thesis analysed Bio-SHiFT, a heart failure cohort that is not public. Its claims are tested here on the "
    "cohorts above. A claim that fails on other data may still hold in Bio-SHiFT, unless it cannot hold in any cohort. "
    "Its changing patient is number 23, and its stable patient number 19."
)
SOURCE = "the cohorts that repeat the thesis"
SOURCES = thesis.SOURCES
SUMMARIES = ("claims", "swings", "weights")

ITEMS = (
    Item(
        "claims",
        "table",
        "The thesis's claims, and this run's findings",
        "The last column names the item of each cohort's chapter that holds the figures, by its number in the thesis. "
        "The stand-in was calibrated to the two claims about the changing patient's survival, so they test only that.",
    ),
    Item(
        "swings",
        "table",
        "Why the thesis's model probabilities swing",
        "The swing is the widest range of one model's probability over a patient's visits, with the cohort's evidence "
        "set equal so that it hides nothing. The models share their marker's equation, so a patient's values say "
        "little about which is right, and survival says less. Where a way uses random draws, each model and visit has "
        "its own, and the swing is the median of 20 runs. The thesis names Laplace's approximation and gives no code, "
        "so these show what kind of error would do it, and not which one did.",
    ),
    Item(
        "weights",
        "figure",
        "The changing patient's model probabilities",
        "The thesis's Table 3, beside the exact probabilities and one run of the noisiest way, on the last cohort of "
        "the table of swings. The cohort's evidence is set equal.",
    ),
)
