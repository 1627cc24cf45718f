"""The position auction: ranking, prices, incentives and equilibrium, as functions on arrays."""
