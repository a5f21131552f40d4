export const MASK = '<sensitive>';

// Masking anything shorter would riddle ordinary text, and its gaps would give the value away.
const SHORTEST = 6;

/** Values that must not be shown, and the means to take them out of a text. */
export class Secrets {
  readonly #values = new Set<string>();
  #pattern: RegExp | undefined;
  #lengths: number[] = [];

  add(values: Iterable<string>): this {
    for (const value of values) {
      // Logs are masked a line at a time, and Terraform prints strings escaped.
      for (const line of value.split(/\r?\n/)) {
        const text = line.trim();
        if (text.length < SHORTEST) continue;
        this.#values.add(text).add(JSON.stringify(text).slice(1, -1));
        this.#pattern = undefined;
      }
    }
    return this;
  }

  mask(text: string): string {
    if (this.#values.size === 0) return text;
    // A regular expression has a size limit, so it finds candidates by their first characters only.
    const starts = (value: string): string => value.slice(0, SHORTEST).replace(/[^\w]/g, '\\$&');
    if (!this.#pattern) {
      this.#pattern = new RegExp([...new Set([...this.#values].map(starts))].join('|'), 'g');
      this.#lengths = [...new Set([...this.#values].map((value) => value.length))].sort((a, b) => b - a);
    }
    let masked = '';
    let copied = 0;
    this.#pattern.lastIndex = 0;
    for (let match; (match = this.#pattern.exec(text));) {
      const at = match.index;
      const length = this.#lengths.find(
        (size) => at + size <= text.length && this.#values.has(text.slice(at, at + size)),
      );
      this.#pattern.lastIndex = at + 1;
      if (length === undefined || at + length <= copied) continue;
      if (at >= copied) masked += text.slice(copied, at) + MASK;
      copied = at + length;
    }
    return masked + text.slice(copied);
  }
}
