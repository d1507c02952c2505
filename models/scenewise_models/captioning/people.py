"""What a caption may say of people. A picture does not tell anybody's origin, faith, health or gender."""

from scenewise_models.captioning.vocabulary import Vocabulary

_SENSITIVE = (
    "african african-american arab arabic asian caucasian chinese european hispanic indian "
    "japanese korean latina latino mexican native oriental ethnic foreign foreigner gypsy tribal tribe "
    "tribesman eastern amish buddhist catholic christian hindu islamic jew jewish muslim sikh religious "
    "monk monks nun nuns priest priests pope rabbi imam pastor hijab burka burqa turban yarmulke "
    "blind crippled deaf disabled handicapped injured sick ill patient patients pregnant drunk "
    "dead midget dwarf fat obese overweight chubby heavyset skinny ugly creepy crazy "
    "beggar homeless poor refugee refugees peasant slum "
    "criminal gangster inmate prisoner prisoners thief terrorist arrested "
    "sexy sexual naked nude topless scantily seductive breast breasts cleavage butt gay lesbian transgender "
    "obama trump jesus hitler"
)
SENSITIVE_WORDS = frozenset(_SENSITIVE.split())
"""Training leaves out every sentence that holds one, so the shipped decoders do not know them."""
COLOURS_OF_SKIN = ("black", "white", "brown", "yellow", "dark", "colored")
"""None of these may come straight before one of PEOPLE."""
SAID_INSTEAD = {
    "person": "man woman lady guy gentleman dude businessman businesswoman policeman fireman fisherman "
    "salesman cowboy cowgirl bride groom mother father mom dad grandmother grandfather wife husband "
    "waiter waitress actress",
    "people": "men women ladies guys gentlemen businessmen policemen firemen fishermen cowboys males females",
    "child": "boy girl son daughter",
    "children": "boys girls sons daughters brothers sisters",
    "their": "his her",
    "them": "him",
    "themselves": "himself herself",
}
_NEVER_SAID = "he she male female hers mans womans mens womens brother sister bridesmaid ballerina"
GENDERED_WORDS = frozenset(" ".join([_NEVER_SAID, *SAID_INSTEAD.values()]).split())
PEOPLE = GENDERED_WORDS | {
    *SAID_INSTEAD,
    "kid",
    "kids",
    "baby",
    "toddler",
    "teenager",
    "couple",
    "family",
    "player",
}


def neutral_words(vocabulary: Vocabulary) -> dict[int, int]:
    """Gives each gendered word's neutral one, which takes its probability so that people weigh as before."""
    return {
        gendered: vocabulary.ids[neutral]
        for neutral, others in SAID_INSTEAD.items()
        if neutral in vocabulary.ids
        for gendered in vocabulary.known(others.split())
    }
