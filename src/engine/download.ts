import { accessSync, constants, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unescape } from 'node:querystring';
import { rootCertificates } from 'node:tls';
import { unzipSync } from 'fflate';
import { createMessage, type Key, readKey, readSignature, verify } from 'openpgp';
import pRetry, { AbortError } from 'p-retry';
import { EnvHttpProxyAgent, fetch } from 'undici';
import { aborted, stopIfAborted } from '../concourse/abort.ts';
import type { EngineName, Variables } from '../config/settings.ts';
import { Failure, messageOf } from '../failure.ts';
import { sha256 } from '../formats/digest.ts';
import { say, secrets } from '../log/log.ts';
import { privateDir } from '../on-exit.ts';
import { waitingFor } from './process.ts';
import { SIGNING_KEYS } from './signing-keys.ts';
import { bestVersion, type Wanted } from './versions.ts';

/** How a maker lays out its releases. */
interface Maker {
  title: string;
  executable: string;
  /** The folder of all releases, and the list of them. */
  releases: string;
  list: string;
  /** A mirror stands for the root of the maker's site, or for that folder. These are the paths of each within it. */
  mirrored: { releases: string[]; lists: string[] };
  folder(version: string): string;
  /** The endings that the signature of the sums may have. */
  signatures(key: Key): string[];
}

const MAKERS: Record<EngineName, Maker> = {
  terraform: {
    title: 'Terraform',
    executable: 'terraform',
    releases: 'https://releases.hashicorp.com/terraform',
    list: 'https://releases.hashicorp.com/terraform/index.json',
    mirrored: { releases: ['/terraform', ''], lists: ['/terraform/index.json', '/index.json'] },
    folder: (version) => version,
    // For a release from before April 2021, the plain .sig is by a key that HashiCorp has withdrawn.
    signatures: (key) => [`.${key.getKeyID().toHex().slice(-8).toUpperCase()}.sig`, '.sig'],
  },
  opentofu: {
    title: 'OpenTofu',
    executable: 'tofu',
    releases: 'https://github.com/opentofu/opentofu/releases/download',
    list: 'https://get.opentofu.org/tofu/api.json',
    mirrored: { releases: ['', '/opentofu/opentofu/releases/download'], lists: ['/api.json', '/tofu/api.json'] },
    folder: (version) => `v${version}`,
    signatures: () => ['.gpgsig'],
  },
};

const MB = 1024 * 1024;
/** A download is held in memory until it has been checked. */
const LARGEST_BYTES = 512 * MB;
const PROGRESS_BYTES = 10 * MB;
const SILENCE_MS = 60_000;

/** Downloads the best release into `dir`, and gives its path. Nothing is unpacked before signature and sum are right. */
export async function download(
  name: EngineName,
  wanted: Wanted,
  mirror: string | undefined,
  env: Variables,
  dir: string,
): Promise<string> {
  const maker = MAKERS[name];
  const site = new Site(mirror, env);
  try {
    const version = wanted.exact ?? (await chooseVersion(maker, wanted, site));
    const prefix = `${maker.executable}_${version}`;
    const archive = `${prefix}_${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}.zip`;
    const folders = site.urls(maker.releases, maker.mirrored.releases).map((url) => `${url}/${maker.folder(version)}`);

    const sums = await site.first(folders.map((folder) => `${folder}/${prefix}_SHA256SUMS`));
    const key = await readKey({ armoredKey: SIGNING_KEYS[name] });
    const signature = await site.first(maker.signatures(key).map((ending) => sums.url + ending));
    await requireSigned(sums, signature.body, key, maker.title);
    const lines = sums.body.toString().split('\n');
    const [sum] = lines.map((line) => line.trim().split(/\s+\*?/)).find(([, file]) => file === archive) ?? [];
    if (!sum) {
      throw new Failure(`${sums.url} does not list ${archive}. Choose a version that is built for this worker.`);
    }

    const url = sums.url.replace(/[^/]*$/, archive);
    say(`Downloading ${maker.title} ${version} from ${url}`);
    const { body } = await site.first([url], 'withProgress');
    if (sha256(body) !== sum) {
      throw new Failure(`${url} does not have the SHA-256 sum that its maker signed. It is damaged, or was changed.`);
    }
    say(`The signature by key ${key.getFingerprint().toUpperCase()} and the SHA-256 sum are right.`);
    return install(body, maker.executable, version, dir);
  } catch (error) {
    stopIfAborted();
    if (!(error instanceof Failure)) throw error;
    throw new Failure(
      `engine_version: ${maker.title} ${wanted.description} is not in the image, and could not be downloaded. ` +
        `${error.message}\nCheck the version and ${mirror ? 'engine_mirror' : 'the network, or set engine_mirror'}; ` +
        'or build the image with that version, or name an executable in an input with engine_path.',
    );
  } finally {
    await site.close();
  }
}

async function chooseVersion(maker: Maker, wanted: Wanted, site: Site): Promise<string> {
  const { url, body } = await site.first(site.urls(maker.list, maker.mirrored.lists));
  let versions: string[];
  try {
    const list = JSON.parse(body.toString()) as { versions: { id: string }[] | object };
    // OpenTofu has a list of objects, and HashiCorp an object with a member for each.
    versions = Array.isArray(list.versions)
      ? list.versions.map(({ id }: { id: string }) => id)
      : Object.keys(list.versions);
  } catch {
    throw new Failure(`${url} is not a list of releases. An exact version needs none.`);
  }
  const best = bestVersion(wanted, versions);
  if (best) return best;
  throw new Failure(`None of the ${versions.length} releases in ${url} fits.`);
}

export async function requireSigned(file: Fetched, signature: Buffer, key: Key, title: string): Promise<void> {
  try {
    await verify({
      message: await createMessage({ binary: file.body }),
      signature: await readSignature({ binarySignature: signature }),
      verificationKeys: key.toPublic(),
      expectSigned: true,
      // HashiCorp has extended its key by certifying it anew, so the certificate is younger than most releases.
      config: { allowInsecureVerificationWithReformattedKeys: true },
    });
  } catch (error) {
    throw new Failure(`${file.url} does not have the signature of the makers of ${title} (${messageOf(error)}).`);
  }
}

function install(archive: Buffer, executable: string, version: string, dir: string): string {
  const content = unzipSync(archive, { filter: ({ name }) => name === executable })[executable];
  if (!content) throw new Failure(`The archive holds no file named ${executable}.`);
  const path = join(isWritable(dir) ? dir : privateDir(), `${executable}-${version}`);
  // A step that is killed here must not leave half an engine for the next.
  const part = join(path, '..', `.part-${process.pid}`);
  writeFileSync(part, content, { mode: 0o700 });
  renameSync(part, path);
  return path;
}

function isWritable(dir: string): boolean {
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    accessSync(dir, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

interface Fetched {
  url: string;
  body: Buffer;
}

/** The maker's site or a mirror of it, reached through the proxy and with the trust that the engine would have. */
class Site {
  readonly #mirror: string | undefined;
  readonly #headers: Record<string, string> = {};
  readonly #agent: EnvHttpProxyAgent;

  constructor(mirror: string | undefined, env: Variables) {
    if (mirror !== undefined) {
      if (!URL.canParse(mirror)) {
        throw new Failure('engine_mirror is not a URL. Write it like https://example.com/terraform.');
      }
      const { username, password, origin, pathname } = new URL(mirror);
      const login = unescape(`${username}:${password}`);
      secrets.add([password, unescape(password)]);
      if (login !== ':') this.#headers.authorization = `Basic ${Buffer.from(login).toString('base64')}`;
      this.#mirror = origin + pathname.replace(/\/+$/, '');
    }
    const proxy = (name: string): string => {
      const address = env[name] || env[name.toLowerCase()] || '';
      return address === '' || address.includes('://') ? address : `http://${address}`;
    };
    const tls = { ca: [...rootCertificates, ...systemCertificates(env)] };
    this.#agent = new EnvHttpProxyAgent({
      httpProxy: proxy('HTTP_PROXY'),
      httpsProxy: proxy('HTTPS_PROXY'),
      noProxy: `localhost,127.0.0.1,${env.NO_PROXY ?? env.no_proxy ?? ''}`,
      connect: tls,
      requestTls: tls,
      proxyTls: tls,
      headersTimeout: SILENCE_MS,
      bodyTimeout: SILENCE_MS,
    });
  }

  urls(atMaker: string, inMirror: string[]): string[] {
    const mirror = this.#mirror;
    return mirror === undefined ? [atMaker] : inMirror.map((path) => mirror + path);
  }

  /** The first of these that exists. */
  async first(urls: string[], progress?: 'withProgress'): Promise<Fetched> {
    const refusals: string[] = [];
    for (const url of urls) {
      const retrying = pRetry(() => this.#get(url, progress), { retries: 3, minTimeout: 500, signal: aborted });
      const reply = await waitingFor(url, retrying);
      if (typeof reply !== 'number') return { url, body: reply };
      refusals.push(`${url} answered ${reply}`);
    }
    throw new Failure(`${refusals.join(', and ')}.`);
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }

  /** Gives the body, or the status of a refusal that trying again would not change. */
  async #get(url: string, progress?: 'withProgress'): Promise<Buffer | number> {
    try {
      const response = await fetch(url, { dispatcher: this.#agent, headers: this.#headers, signal: aborted });
      if (response.status >= 500 || response.status === 429) throw new Error(`it answered ${response.status}`);
      if (!response.ok) return response.status;
      const total = Number(response.headers.get('content-length'));
      const chunks: Uint8Array[] = [];
      let size = 0;
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        chunks.push(chunk);
        const reported = Math.floor(size / PROGRESS_BYTES);
        size += chunk.length;
        if (size > LARGEST_BYTES) throw new AbortError(new Failure(`${url} is larger than ${LARGEST_BYTES / MB} MB.`));
        if (progress && (Math.floor(size / PROGRESS_BYTES) > reported || size === total)) {
          say(`  ${Math.round(size / MB)}${total ? ` of ${Math.round(total / MB)}` : ''} MB`);
        }
      }
      return Buffer.concat(chunks);
    } catch (error) {
      if (error instanceof AbortError) throw error;
      throw new Failure(`${url} could not be read: ${messageOf((error as Error).cause ?? error)}.`);
    }
  }
}

/** Concourse mounts the worker's certificates where Debian keeps its own. */
function systemCertificates(env: Variables): string[] {
  return [env.SSL_CERT_FILE ?? '/etc/ssl/certs/ca-certificates.crt', env.NODE_EXTRA_CA_CERTS ?? ''].flatMap((file) => {
    try {
      return [readFileSync(file, 'utf8')];
    } catch {
      return [];
    }
  });
}
