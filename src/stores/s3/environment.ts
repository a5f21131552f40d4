import { homedir } from 'node:os';
import type { Variables } from '../../config/settings.ts';

/** The variables that Terraform sees: the pipeline's `env` over the process's own. */
export class Environment {
  constructor(private readonly overlay: Variables) {}

  /** The first of these variables that is not empty. */
  get(...names: string[]): string | undefined {
    return names.map((name) => this.overlay[name] ?? process.env[name]).find(Boolean);
  }

  isTrue(name: string): boolean | undefined {
    const value = this.get(name);
    return value === undefined ? undefined : value.toLowerCase() === 'true';
  }

  /** Terraform expands variables and `~` in the paths of its backend. */
  expand(path: string): string {
    return path
      .replace(/\$(?:\{(\w+)\}|(\w+))/g, (_, braced?: string, bare?: string) => this.get(braced ?? bare ?? '') ?? '')
      .replace(/^~(?=\/|$)/, () => this.get('HOME') ?? homedir());
  }

  /** The SDK's credential providers read `process.env` alone, so it holds the overlay while they run. */
  async during<T>(extra: Variables, run: () => Promise<T>): Promise<T> {
    const variables = { ...this.overlay, ...extra };
    const before = Object.keys(variables).map((name) => [name, process.env[name]] as const);
    Object.assign(process.env, variables);
    try {
      return await run();
    } finally {
      for (const [name, value] of before) {
        if (value === undefined) Reflect.deleteProperty(process.env, name);
        else process.env[name] = value;
      }
    }
  }
}
