import { readKey, readSignature } from 'openpgp';
import { expect, onTestFinished, test } from 'vitest';
import { makersKey, newKey, startMirror, trusting } from '../../support/engine-mirror.ts';
import { startHttpBackend } from '../../support/http-backend.ts';
import { resource } from '../../support/resource.ts';
import { forwardProxy, proxiedHost, serve } from '../../support/s3-servers.ts';
import { signedByHashiCorp } from '../../support/signed-sums.ts';
import { engines } from '../../support/tools.ts';

test("a download goes through the proxy, follows a redirect without the mirror's login, and warns of nothing", async () => {
  const key = await newKey();
  const [site, backend] = await Promise.all([startMirror(key), startHttpBackend()]);
  onTestFinished(site.stop);
  onTestFinished(backend.stop);
  await site.publish('terraform', '1.9.0', Buffer.from(`#!/bin/sh\nexec "${engines.terraform.binary}" "$@"\n`));
  const front = await serve(({ url }, response) => response.writeHead(302, { location: site.url + url }).end());
  const proxy = await forwardProxy(front.url);
  const r = await resource({
    source: {
      ...{ backend_type: 'http', backend_config: backend.config, env_name: 'default' },
      ...{ engine_version: '1.9.0', engine_mirror: `http://reader:login@${proxiedHost}` },
      env: { HTTP_PROXY: proxy.url },
    },
  });
  const { log } = await r.check(undefined, { binDir: trusting(key) });
  expect(log).toMatch(/signature .* are right/);
  expect(log).not.toMatch(/warning/i);
  expect(proxy.seen.at(-1)!.headers.authorization).toBe(`Basic ${btoa('reader:login')}`);
  expect(site.requests.at(-1)).toEqual({ url: expect.stringMatching(/\.zip$/), authorization: undefined });
});

test('the built-in key accepts sums that HashiCorp signed with a subkey that has since expired, and no others', async () => {
  const { sums, signature } = signedByHashiCorp();
  const key = await readKey({ armoredKey: makersKey('terraform') });
  const [issuer] = (await readSignature({ binarySignature: signature })).getSigningKeyIDs();
  expect(Number(await key.getSubkeys(issuer)[0]!.getExpirationTime())).toBeLessThan(Date.now());

  const [site, backend] = await Promise.all([startMirror(await newKey()), startHttpBackend()]);
  onTestFinished(site.stop);
  onTestFinished(backend.stop);
  const r = await resource({
    source: {
      ...{ backend_type: 'http', backend_config: backend.config, env_name: 'default' },
      ...{ engine_version: '1.9.0', engine_mirror: site.url },
    },
  });
  const path = '/terraform/1.9.0/terraform_1.9.0_SHA256SUMS';
  const logWith = async (served: string) => {
    site.files.set(path, served).set(`${path}.72D7468F.sig`, signature);
    return (await r.check(undefined, { fails: true })).log;
  };
  // These are a provider's sums, so the step that follows the signature's check finds no engine among them.
  expect(await logWith(sums)).toContain(`${path} does not list terraform_1.9.0_`);
  expect(await logWith(`0${sums.slice(1)}`)).toMatch(/does not have the signature of the makers .*did not match/);
});
