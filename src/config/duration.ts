const MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 3.6e6 };

/** Go's notation, which Terraform uses. The bounds keep the sum within Go's range. */
export const DURATION = /^\+?(0|((\d{1,5}(\.\d*)?|\.\d+)h|(\d{1,7}(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m)){1,7})$/;

export function milliseconds(duration: string): number {
  const parts = [...duration.matchAll(/([\d.]+)(\D+?)(?=[\d.]|$)/g)];
  return Math.round(parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (MS[unit] ?? 0), 0));
}
