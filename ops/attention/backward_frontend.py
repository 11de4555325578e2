"""`Library.attention_bwd`."""

from __future__ import annotations

from typing import Any

from tilewright.ops.attention.frontend import attention


def attention_bwd(
    operation: Any, do: Any, q: Any, k: Any, v: Any, o: Any, lse: Any, *settings: Any, **named: Any
) -> Any:
    """dq, dk and dv. After `lse` come the arguments that `attention` got after `v`."""

    def backward(q: Any, k: Any, v: Any, *rest: Any, return_lse: bool, **options: Any) -> Any:
        return operation(q, k, v, o, do, lse, *rest, **options)

    return attention(backward, q, k, v, *settings, **named)
