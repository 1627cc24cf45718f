"""The names of keywords and ads."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from abm.arrays import Ints, Labels
from abm.limits import MAX_ADVERTISERS, MAX_KEYWORDS
from abm.study.csv_export import unguarded
from abm.study.reading.table import Table, quoted


@dataclass(frozen=True)
class Ads:
    """The ads of a table: its distinct pairs of keyword and advertiser, in order of first appearance."""

    keyword_names: Labels
    keywords: Ints  # of each ad, as an index into `keyword_names`
    names: Labels  # of each ad
    of_row: Ints  # each row's ad


def read_ads(table: Table) -> Ads:
    """Number a table's keywords and ads, within the limits on both."""
    pairs, names = _read_names(table, "advertiser")
    keyword_names: Labels = np.array([1])
    if "keyword" in table.columns:
        keywords, keyword_names = _read_names(table, "keyword")
        keywords *= len(names)
        pairs += keywords
        del keywords
    of_row, distinct = pd.factorize(pairs, size_hint=1024)
    keywords, used = pd.factorize(distinct // len(names))
    ads = Ads(keyword_names[used], keywords, names[distinct % len(names)], of_row)
    _check_limits(table, ads)
    return ads


def _read_names(table: Table, name: str) -> tuple[Ints, Labels]:
    """Each row's index into the distinct names."""
    column = table.columns[name]
    texts = pc.utf8_trim_whitespace(column.texts)
    if table.guarded:
        restored = unguarded(column.texts)
        texts = pc.if_else(pc.equal(restored, column.texts), texts, restored)
    table.refuse(
        name,
        np.asarray(pc.equal(texts, "")),
        f"the cell is empty. Name the {name} in every row, or delete the row if it is not data.",
    )
    labels = np.asarray(texts, dtype=object)
    # An accent may be stored with its letter or after it: one name, spelled as it first appears.
    spellings = np.array([unicodedata.normalize("NFC", label) for label in labels], dtype=object)
    encoded = pc.dictionary_encode(pa.array(spellings, pa.string())).indices.to_numpy().astype(np.int64)
    return encoded[column.codes], labels[np.unique(encoded, return_index=True)[1]]


def _check_limits(table: Table, ads: Ads) -> None:
    if len(ads.keyword_names) > MAX_KEYWORDS:
        row = int((ads.keywords[ads.of_row] == MAX_KEYWORDS).argmax())
        raise table.error(
            row, "keyword", f"this is past the limit of {MAX_KEYWORDS:,} keywords. Split the file."
        )
    sizes = np.bincount(ads.keywords)
    if sizes.max() > MAX_ADVERTISERS:
        keyword = sizes.argmax()
        row = int((ads.of_row == np.flatnonzero(ads.keywords == keyword)[MAX_ADVERTISERS]).argmax())
        raise table.error(
            row,
            "advertiser",
            f"keyword {quoted(str(ads.keyword_names[keyword]))} has {sizes[keyword]:,} ads, past the limit of "
            f"{MAX_ADVERTISERS:,}. Keep the ads that matter most, or split them by a keyword column.",
        )
