import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Secrets } from '../../../src/log/secrets.ts';
import { run } from '../../support/process.ts';
import { scratchDir } from '../../support/scratch.ts';
import { engines, toolEnv } from '../../support/tools.ts';

test('no secret survives masking, however secrets overlap', () => {
  const word = (minLength: number) => fc.string({ unit: fc.constantFrom('a', 'b', '.', '\\', '(', '"'), minLength });
  fc.assert(
    fc.property(fc.array(word(6), { minLength: 1 }), fc.array(word(0)), (values, fillers) => {
      const text = values.map((value, n) => (fillers[n] ?? '') + value).join('');
      const masked = new Secrets().add(values).mask(text);
      for (const value of values) expect(masked).not.toContain(value);
    }),
    { seed: 5, numRuns: 200 },
  );
  expect(new Secrets().add(['short', 'line one\nline "two"']).mask('short line \\"two\\"!')).toBe('short <sensitive>!');
});

test('secrets that share a start are told apart, and other text is left alone', () => {
  const secrets = new Secrets().add(['token-1', 'token-1-long', 'token-12345', 'token-2-long']);
  expect(secrets.mask('token-1-lo token-1-long token-2 token-123')).toBe(
    '<sensitive>-lo <sensitive> token-2 <sensitive>23',
  );
});

test('a very long secret is masked to its end, in every form', () => {
  const secret = Array.from({ length: 20_000 }, (_, n) => n).join('&');
  const secrets = new Secrets().add([secret]);
  for (const form of [secret, encodeURIComponent(secret), btoa(secret)]) {
    expect(secrets.mask(`a = ${form}\nb = 1`)).toBe('a = <sensitive>\nb = 1');
  }
});

const secrets = [
  'pass&word-123',
  'a<b>c"d\\e/f?g=h (i)*!\'',
  'pässwörd-\u{1F511}-\t\x1b-key',
  'the quick brown fox jumps over the lazy dog and then runs far away into the deep green forest again',
  'first&line-of-key\nsecond<line>-of-key\n',
];
const forms = [
  'jsonencode({ k = s })',
  'jsonencode(jsonencode({ k = s }))',
  'yamlencode({ k = s })',
  'yamlencode({ k = { deeper = [jsonencode(s)] } })',
  'jsonencode(yamlencode({ k = s }))',
  'urlencode(s)',
  'urlencode(jsonencode({ k = s }))',
  'base64encode(s)',
  ...['u:', 'us:', 'use:'].map((user) => `base64encode("${user}\${s}@host")`),
  'base64encode(jsonencode({ k = s }))',
  'textencodebase64("x ${s}", "UTF-16LE")',
];

test.each(['terraform', 'opentofu'] as const)(
  "the forms that %s's functions give a secret are masked",
  async (name) => {
    const cwd = scratchDir('forms', {
      'main.tf': 'variable "all" {}',
      'terraform.tfvars.json': JSON.stringify({ all: secrets }),
    });
    const input = `base64encode(jsonencode([for s in var.all : [${forms.join(', ')}]]))`;
    const { stdout } = await run(engines[name].binary, ['console'], { cwd, input, env: toolEnv(name) });
    const encoded = JSON.parse(Buffer.from(JSON.parse(stdout), 'base64').toString());

    for (const [n, secret] of secrets.entries()) {
      const masker = new Secrets().add([secret]);
      for (const [position, form] of forms.entries()) {
        // As an output holds it, and as a plan prints it.
        for (const text of [encoded[n][position], JSON.stringify(encoded[n][position])]) {
          const masked = masker.mask(text);
          expect(masked, `${form} of ${secret}`).toContain('<sensitive>');
          expect(masked.replaceAll('<sensitive>', ''), form).not.toMatch(
            /word|rd-|key|line|quick|again|[A-Za-z0-9+/]{24}/,
          );
        }
      }
    }
  },
);
