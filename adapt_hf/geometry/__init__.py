"""The Poincaré ball, δ-hyperbolicity and curvature. Everywhere, `c > 0` means a ball of curvature `-c`."""
