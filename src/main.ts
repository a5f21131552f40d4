import { abort } from './concourse/abort.ts';
import { readRequest } from './concourse/request.ts';
import { Failure, messageOf } from './failure.ts';
import type { JsonObject } from './formats/json.ts';
import { say } from './log/log.ts';

const SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;

/** The one catch: whatever goes wrong ends as one message and a non-zero exit. */
export function main(work: () => Promise<string>, onSignal: 'exit' | 'windDown' = 'exit'): void {
  for (const signal of SIGNALS) process.on(signal, onSignal === 'exit' ? () => process.exit(1) : abort);
  // Concourse may stop reading the log while an aborted put still has state to save.
  process.stderr.on('error', () => undefined);

  work().then(
    (reply) => process.stdout.write(reply, () => exit(process.exitCode)),
    (error: unknown) => {
      say(`${error instanceof Failure ? 'Error' : 'Unexpected error'}: ${messageOf(error)}`, 'red');
      exit(1);
    },
  );
}

/** Waits for the log to drain, but not for a read that lost a race and is still retrying. */
function exit(code: typeof process.exitCode): void {
  process.stderr.write('', () => process.exit(code));
}

/** Runs a step of Concourse's protocol: a request on stdin, a reply on stdout. */
export function serve(step: (request: JsonObject) => Promise<unknown>, onSignal?: 'windDown'): void {
  main(async () => `${JSON.stringify(await step(await readRequest()))}\n`, onSignal);
}
