"""The categories that a stock SpatialLM detects. It finds nothing under any other name."""

from collections.abc import Sequence

# Each category, with the name that people use for it.
_EVERYDAY = {
    **{
        name: name.replace("_", " ")
        for name in (
            "sofa chair dining_chair stool bed pillow wardrobe nightstand bathroom_cabinet "
            "cupboard "
            "coffee_table dining_table side_table dressing_table desk range_hood sink stove "
            "refrigerator shower toilet chandelier painting curtain carpet tv computer "
            "air_conditioner washing_machine clothes_rack mirror bookcase cushion screen"
        ).split()
    },
    **dict.fromkeys(
        [
            *(f"{kind}_cabinet" for kind in ("wine", "shoe", "entrance", "decorative", "washing")),
            "sideboard",
        ],
        "cabinet",
    ),
    "bar_chair": "stool",
    "tv_cabinet": "tv stand",
    "wall_cabinet": "kitchen cabinet",
    "integrated_stove": "stove",
    "gas_stove": "stove",
    "micro-wave_oven": "microwave",
    "hand_sink": "sink",
    "shower_room": "shower",
    "tub": "bathtub",
    "illumination": "lamp",
    "floor-standing_lamp": "floor lamp",
    "wall_decoration": "picture",
    "plants": "plant",
    "potted_bonsai": "plant",
    "bar": "counter",
    "combination_sofa": "sofa",
    "dining_table_combination": "dining table",
    "leisure_table_and_chair_combination": "table",
    "multifunctional_combination_bed": "bed",
}
_IN_SCANNET = {
    **{"sofa": "couch", "cupboard": "cabinet", "painting": "picture", "carpet": "rug"},
    **{"bookcase": "bookshelf", "side table": "end table", "dressing table": "table"},
    **{"chandelier": "ceiling light", "floor lamp": "lamp", "dining chair": "chair"},
    **{"computer": "monitor", "air conditioner": "object", "clothes rack": "rack"},
}
STOCK_CATEGORIES: Sequence[str] = tuple(_EVERYDAY)
STRUCTURAL = ("wall", "door", "window")


def everyday_name(category: str) -> str:
    """Return what people call a category. A space and an underscore are the same in one."""
    return _EVERYDAY.get(category.replace(" ", "_"), category.replace("_", " "))


def scannet_name(category: str) -> str:
    """Return the nearest of ScanNet's labels."""
    return _IN_SCANNET.get(name := everyday_name(category), name)
