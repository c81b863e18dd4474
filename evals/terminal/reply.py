"""The Markdown that the scripted model writes. No key that a measurement types occurs in it."""

SECTION = """\
## Part {number}: scaling the values

The **scale** step takes each value in `src/module_{number:03}.py` and multiplies it by a factor.
It keeps the order, allocates once, and is *safe* to call again with the same input.

- An empty list gives an empty list.
- An overflow is an error, never a wrapped number.

```rust
/// Multiplies every value, or fails at the first overflow.
pub fn scale_{number}(values: &[i64], factor: i64) -> Result<Vec<i64>, String> {{
    values
        .iter()
        .map(|value| value.checked_mul(factor).ok_or(format!("{{value}} is too large")))
        .collect()
}}
```

The same rule holds in the browser, where a number loses precision and does not overflow:

```typescript
export function scale{number}(values: readonly number[], factor = {number}): number[] {{
  const scaled = values.map((value) => value * factor);
  if (!scaled.every(Number.isSafeInteger)) throw new RangeError(`${{factor}} is too large`);
  return scaled;
}}
```

"""


def markdown(sections: range, last_words: str) -> str:
    return "".join(SECTION.format(number=number) for number in sections) + last_words
