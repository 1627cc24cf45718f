"""Which theorems of the k-swap paper hold as printed, and do the corrections that kswap relies on?"""

import sys

from abm.study.claims.table import try_claims

claims = try_claims()
shown = claims.copy()
shown.columns = claims.columns.str.rpartition("_").droplevel(1)  # two lines of headings
print(shown.to_string(index=False, float_format="{:.2f}".format, na_rep="-"))
if not claims.holds.all():
    sys.exit(f"Corrected claims failed: Theorem {', '.join(claims.theorem[~claims.holds].unique())}.")
