import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { main } from '../../support/configurations.ts';
import { behindProxy } from '../../support/faulty.ts';
import type { Seen } from '../../support/proxy.ts';
import { smallDisk } from '../../support/small-disk.ts';

// The state outgrows the block that an earlier, smaller one has claimed.
const files = main(`
  variable "fill" {}
  resource "terraform_data" "filler" {
    provisioner "local-exec" { command = "for d in \${join(" ", var.fill)}; do cat /dev/zero > $d/filler; done; true" }
  }
  resource "terraform_data" "precious" {
    depends_on       = [terraform_data.filler]
    triggers_replace = sensitive(format("SECRET-%020000d", 1))
  }`);
const savesState = ({ method, path, body }: Seen) =>
  method === 'PUT' && /\.tfstate(\.tainted)?$/.test(path) && body.includes('"precious"');
const namesIn = (state: unknown) => JSON.parse(String(state)).resources.map(({ name }) => name);

const encrypted = {
  TF_ENCRYPTION: `
    key_provider "pbkdf2" "k" {
      passphrase = "correct horse battery staple"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }`,
};

async function fillDisks(full: string[], options = {}) {
  const { r, proxy } = await behindProxy({ files, backendConfig: { max_retries: 1 }, ...options });
  const disks = { tmp: smallDisk(), build: smallDisk() };
  const start = (source = {}) =>
    r.startPut(
      { vars: { fill: full.map((name) => disks[name]) } },
      { dir: disks.build, env: { TMPDIR: disks.tmp }, source },
    );
  return { r, proxy, disks, start };
}

test.for([
  { full: ['tmp'], engine: 'terraform' },
  { full: ['build'], engine: 'terraform' },
  { full: ['tmp', 'build'], engine: 'terraform-1.5.7' },
  { full: ['tmp', 'build'], engine: 'opentofu' },
])('$engine: with $full full and the store refusing, the state is saved', async ({ full, engine }) => {
  const { r, proxy, start } = await fillDisks(full, { engine });
  const put = start();
  proxy.rule = (request) => savesState(request) && !put.log().includes('trying again') && { status: 500 };
  const { log } = await put.done;
  expect(log).toContain('it has now been pushed');
  expect(log).not.toContain('SECRET-');
  expect(namesIn(await r.bucket.get(r.stateKey()))).toEqual(['filler', 'precious']);
});

test('an encrypted state is saved from full disks too', async () => {
  const { r, proxy, start } = await fillDisks(['tmp', 'build'], { engine: 'opentofu', source: { env: encrypted } });
  const put = start();
  proxy.rule = ({ method, path, body }) =>
    method === 'PUT' &&
    path.endsWith('.tfstate') &&
    body.length > 20_000 &&
    !put.log().includes('trying again') && { status: 500 };
  expect((await put.done).log).toContain('it has now been pushed');
  const again = await r.put({ vars: { fill: [] }, plan_only: true });
  expect((await r.get(again.reply.version)).file('changed')).toBe('false');
});

test('with storage, a state that Terraform could not write to a full disk is uploaded', async () => {
  const { r, proxy, start } = await fillDisks(['tmp', 'build']);
  const { name, server } = r.bucket;
  const storage = {
    bucket: name,
    bucket_path: 'old',
    endpoint: proxy.endpoint,
    access_key_id: server.accessKey,
    secret_access_key: server.secretKey,
    use_signing_v4: true,
  };
  const { log } = await start({ backend_type: undefined, backend_config: undefined, storage }).done;
  expect(log).toContain('it has now been pushed');
  expect(namesIn(await r.bucket.get('old/staging.tfstate.tainted'))).toContain('filler');
});

test("if the store stays down, Terraform's own copy is kept whole, and named", async () => {
  const { proxy, disks, start } = await fillDisks(['tmp']);
  proxy.rule = (request) => savesState(request) && { status: 500 };
  const { log } = await start().done;
  const [, file] = /intercept .* cat (\S+)/.exec(log) ?? expect.fail(log);
  expect(namesIn(readFileSync(file))).toEqual(['filler', 'precious']);
  expect(readdirSync(disks.tmp)).toEqual(['filler']);
});
