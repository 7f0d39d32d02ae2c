"""The wording of generated sentences. `{a|b}` is a random choice; a capital is a slot."""

from pruneground.language import synonyms
from pruneground.language.relations import Relation

# Follows "the chair" or "the chair is". A and B are anchors.
PREDICATES = {
    Relation.NEAR: "{next to|next to|near|near|beside|by|by|close to|right next to|adjacent to"
    "|alongside"
    "|right by|against|leaning against|touching|pushed up to|at|near to|directly next to"
    "|nearby|right beside|{sitting|standing|placed|located} {next to|by|near}} A",
    Relation.CLOSEST: (
        "{closest to|closest to|nearest to|nearest|closer to|the closest to|nearer to"
        "|the closest one to|closest|closest to|nearest to|on the side with|on the same side {"
        "|of the room} as|towards} A"
    ),
    Relation.FAR: "{far from|far away from|away from|a long way from} A",
    Relation.FARTHEST: (
        "{farthest|furthest|farther|further|the farthest|the furthest|most distant} {|away} from A"
    ),
    Relation.ON: (
        "{on|on|on top of|atop|upon|{sitting|lying|resting|placed|standing} {on|on top of}} A"
    ),
    Relation.HOLDING: "{supporting|holding|holding up} A",
    Relation.ABOVE: "{|||directly|right|hanging|mounted|just} {above|above|over} A",
    Relation.UNDER: (
        "{|||directly|right|tucked|sitting|just} {under|under|below|beneath|underneath} A"
    ),
    Relation.INSIDE: "{in|in|inside|inside of|within|sitting in} A",
    Relation.CONTAINING: "{containing|holding} A",
    Relation.BETWEEN: (
        "{between|between|in between|in the middle of|halfway between|sitting between} A and B"
    ),
    Relation.LEFT: (
        "{||just|directly|sitting} {to the left of|on the left of|left of|on the left {"
        "|hand} side of} A"
    ),
    Relation.RIGHT: (
        "{||just|directly|sitting} {to the right of|on the right of|right of|on the right {"
        "|hand} side of} A"
    ),
    Relation.FRONT: "{|||directly|right|sitting} {in front of|in front of|at the front of} A",
    Relation.BEHIND: "{|||directly|right|just} {behind|behind|at the back of} A",
    Relation.OPPOSITE: (
        "{||directly} {across from|opposite|opposite to|across the room from"
        "|on the wall opposite} A"
    ),
    Relation.FACING: "{facing|facing|facing towards|turned towards|pointed at|turned to face} A",
    Relation.TURNED_FROM: (
        "{facing away from|turned away from|with its back to|with its back towards} A"
    ),
    Relation.AT_END: "{at|at|on} {the|the|one} {end|end|head|short side|short end} of A",
}
# Said of one of a few, these mean the closest and the farthest.
COMPARED = {Relation.NEAR: "{near|close to|next to} A", Relation.FAR: "far {|away} from A"}

# Follows "the table": a clause whose subject is the anchor.
STRANDED = {
    Relation.HOLDING: "{||that|which} A {is|is|sits|stands|lies|is sitting|is standing} on",
    Relation.CONTAINING: "{||that|which} A {is|is|sits|is kept} {in|inside}",
    Relation.ABOVE: "{||that|which} A {is|is|sits|stands} {under|below}",
    Relation.UNDER: "{||that|which} A {is|hangs} {above|over}",
    Relation.NEAR: "{||that|which} A {is|is|sits|stands} {next to|near|beside}",
}

# Follows "with" or "there is": the anchor comes first, and "it" is the subject.
CONVERSES = {
    Relation.NEAR: "{next to it|beside it|near it|by it|nearby|close to it}",
    Relation.HOLDING: "{on it|on top|on top of it|sitting on it|lying on it}",
    Relation.CONTAINING: "{in it|inside|inside it}",
    Relation.ABOVE: "{under it|below it|beneath it|underneath|underneath it}",
    Relation.UNDER: "{above it|over it|hanging above it}",
    Relation.LEFT: "{to its right|on its right|to the right of it}",
    Relation.RIGHT: "{to its left|on its left|to the left of it}",
    Relation.FRONT: "behind it",
    Relation.BEHIND: "in front of it",
}

FROM_SPEAKER = {
    Relation.LEFT: (
        "{on my left|to my left|left of A|to the left of A|on my left {|hand} side"
        "|on your left|to our left}"
    ),
    Relation.RIGHT: (
        "{on my right|to my right|right of A|to the right of A|on my right {|hand} side"
        "|on your right|to our right}"
    ),
    Relation.FRONT: "{||right|directly|straight} {in front of|ahead of} A",
    Relation.BEHIND: "{||right|directly} behind A",
    Relation.CLOSEST: "{closest to|nearest to|nearest|next to|near|closer to|by|beside} A",
    Relation.FARTHEST: "{farthest|furthest|far|further} {|away} from A",
}

FACING = (
    "{facing|facing|looking at|{when|while} {facing|looking at|looking towards|staring at}|face"
    "|{if|when|as} you {face|are facing|look at|are looking at}|standing in front of|stand facing"
    "|standing in the middle of the room {facing|looking at}|if i {face|look at}} A"
)
BACK_TO = (
    "{with your back to|standing at|entering from|coming in through|as seen from|viewed from|from"
    "|{when|if you are} standing {at|by|in}|{when|as|if} you {enter|walk in|come in} {through"
    "|from}} A"
)
FACING_THEM = "{facing|looking at|when facing|when you look at} {them|A|A}"

# An adjective, and a phrase that says the same. S is "left" or "right", O an ordinal.
END_OF_ROW = (
    "{S|S|Smost|Smost|far S|S hand|S most}",
    "{on the S|on the S|to the S|on the far S|on the S {|hand} side|{farthest|furthest} {"
    "|to the} S|all the way to the S|first from the S|{last|first} on the S|at the S end}",
)
NTH = "O {||one} {from the S|from the S|from S|from the S side|from the S end|in from the S}"
CORNER_OF_GROUP = ("V S", "{on|at|in} the V S {|||corner|side}")
PART_OF_ANCHOR = "{on|at|on} the S {side|end|hand side|edge} of A"
PLACES = {
    "middle of row": (
        "{middle|center|central|centre}",
        "in the {middle|center|centre} {|||of the row|of the group}",
    ),
    "middle of room": (
        "",
        "{in|in|near|towards|closest to} the {middle|center|centre} of the room",
    ),
    "corner": (
        "corner",
        "{in|in|at|near|tucked in|closest to} {the|the|a|the very|the far} corner {||of the room}",
    ),
    "alone": (
        "{lone|isolated|solitary}",
        "{by itself|all by itself|alone|on its own|away from the others|off by itself}",
    ),
    "highest": (
        "{top|upper|higher|highest|topmost|uppermost}",
        "{on top|at the top|higher up|highest up|up high|above the {other|others}}",
    ),
    "lowest": (
        "{bottom|lower|lowest|bottommost}",
        "{on the bottom|at the bottom|lower down|down low|below the {other|others}}",
    ),
    "nearest in view": (
        "{front|near|frontmost}",
        "{in front|in the front|at the front|in the foreground}",
    ),
    "farthest in view": ("{back|rear|far}", "{in the back|at the back|at the rear|at the far end}"),
}

# For each measure: words for the most of it, and for the least.
SIZES = {
    "volume": (
        "{big|bigger|biggest|large|larger|largest|huge}",
        "{small|smaller|smallest|little|tiny}",
    ),
    "height": ("{tall|taller|tallest}", "{short|shorter|shortest|low}"),
    "length": (
        "{long|longer|longest|wide|wider|widest}",
        "{narrow|narrower|narrowest|shorter|skinny|thin}",
    ),
}
RANKED_SIZES = {"volume": ("{biggest|largest}", "smallest"), "height": ("tallest", "shortest")}
ROUND = "{round|round|circular|oval|cylindrical|rounded}"
ANGULAR = "{square|rectangular|boxy}"
SQUARE, OBLONG = "square", "{rectangular|oblong|elongated}"

COLOURS = {
    "black": synonyms.COLOURS["black"],
    "white": synonyms.COLOURS["white"],
    "{gray|grey|silver}": synonyms.COLOURS["gray"],
    "{brown|brown|wooden}": synonyms.COLOURS["brown"],
    "{beige|tan|cream}": synonyms.COLOURS["beige"],
    "{red|red|crimson|maroon}": synonyms.COLOURS["red"],
    "orange": synonyms.COLOURS["orange"],
    "{yellow|yellow|gold}": synonyms.COLOURS["yellow"],
    "green": synonyms.COLOURS["green"],
    "{blue|blue|navy}": synonyms.COLOURS["blue"],
    "{purple|violet}": synonyms.COLOURS["purple"],
    "pink": synonyms.COLOURS["pink"],
    "{teal|turquoise|cyan}": (35, 160, 165),
}
DARKER, LIGHTER = "{dark|darker|darkest}", "{light colored|lighter|lightest|bright|pale}"

# Say nothing that a box could show.
IDLE_ADJECTIVES = (
    "{wooden|metal|plastic|leather|old|soft|plain|nice|open|closed|empty|modern|light|padded"
    "|glass|comfy|fabric}"
)
OPENINGS = (
    "{||||||||find|pick|choose|select|show me|where is|where 's|go to|it is|it 's|this is"
    "|i want|get me|bring me|locate"
    "|i am looking for|you want|can you find|please find|point to|you can see|look for|grab"
    "|i need|take me to|i mean}"
)
# Introduces the rivals (R) before "the one ...".
AMONG = (
    "{of the K R ,|there are K R {|here|in the room} .|out of the K R ,|among the R ,"
    "|you will see K R .}"
)
ENDINGS = (
    "{, please|please|for me|and bring it to me|and give it to me|, thanks|if you can|over there}"
)
PLACE_FIRST = (
    "P {,||} {there is a|there is a|is a|is the|sits a|you will find the|there 's a} J N {|.}"
)
OWNED = "A 's J N {|.}"
# The anchor (A) comes first. C is a converse without its "it", and P a predicate about "it".
POINTED_AT = "{there is A|A is|A is {placed|seen|standing}|you will find A} C this J N {|.}"
LED_TO = (
    "{find|look at|look for|locate|go to|first find} A {.|,|, then|and|and then} "
    "{{choose|pick|select|you want|look at} the J N P|the J N is P|it is the J N P} {|.}"
)
UNNAMED = "{|||find|pick|it is|i want} the W {||that is} P {|.}"
QUESTION = "{W is|W 's|tell me W is|show me W is} P {|.}"
# Asides about the target (N, with its adjectives J) and about an anchor (N).
ABOUT_TARGET = (
    "{it is J|the N is J|it is J in {color|shape}|it {has|has got} {two|four|five|no|thin|metal} "
    "{legs|arms|wheels|handles|corners|sides}|the N {has|comes with} a {flat|curved|high|padded} "
    "{top|back|surface|edge}|it is made of {wood|metal|plastic|fabric}|it {looks|seems} J"
    "|it is used for {storage|sitting|work}} ."
)
ABOUT_ANCHOR = "{the|the|that} N is {large|small|dark|old|close by|easy to see|in the way} ."
ALL = "{all the|all the|all|all of the|both|both of the|all my}"
EVERY = "{every|each}"
ANY_THING = "{thing|object|item}"

COUNTING = (
    "{how many J N are P|how many J N are P|how many J N are there P|how many J N P"
    "|how many J N {sit|stand|can you see|are placed|are located} P|count the J N P"
    "|the J N P , how many are there|all the J N P|find all J N that are P} {?|?|}"
)
COUNTING_ALL = (
    "{how many J N {are there|are in the room|do you see|are in here|do i have}"
    "|count the J N|all the J N} {?|}"
)
AROUND = "{around|around|surrounding|at|at|round|grouped around|surround|pushed up to} A"
