"""VSRN's region relationship reasoning (Li et al. 2019, section 3.2).

    R_ij = (W_a v_i) . (W_b v_j) / number of regions
    V*   = W_r (R V W_g) + V

W_r starts at zero, so that a stack of these starts as the identity.
"""

from torch import Tensor, nn


class AffinityGcn(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.w_a, self.w_b, self.w_g, self.w_r = (nn.Linear(width, width, bias=False) for _ in range(4))
        nn.init.zeros_(self.w_r.weight)
        for side in (self.w_a, self.w_b):
            # Keeps the dot product near 1 at the start: the layer is cubic in V, and four are stacked.
            nn.init.normal_(side.weight, std=width**-0.75)

    def forward(self, v: Tensor, present: Tensor) -> Tensor:
        """`v` is [B, R, width], and `present` [B, R] marks the regions that are not padding."""
        share = present.to(v.dtype) / present.sum(1, keepdim=True)
        affinity = self.w_a(v) @ self.w_b(v).transpose(1, 2) * share[:, None]
        return self.w_r(affinity @ self.w_g(v)) + v
