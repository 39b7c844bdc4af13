"""Turns an element-wise operation into C."""

EXPRESSIONS = {
    "square": "x * x",
    "relu": "x > 0 ? x : 0",
    "sigmoid": "1 / (1 + expf(-x))",
    "softplus": "logf(1 + expf(x))",
}

TEMPLATE = """#include <math.h>
void {name}(float *data, int count) {{
  for (int i = 0; i < count; i++) {{
    float x = data[i];
    data[i] = {expression};
  }}
}}
"""


def kernel_source(name: str) -> str:
    return TEMPLATE.format(name=name, expression=EXPRESSIONS[name])
