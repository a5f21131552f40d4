// Stand-ins for the services that the examples sign in to or download from. Each refuses a wrong credential.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { zipSync } from 'fflate';
import { providers } from '../catalog.ts';
import { run } from '../process.ts';
import { scratchDir } from '../scratch.ts';
import { providerMirror, tool } from '../tools.ts';
import type { Place } from './stage.ts';

type Answer = [status: number, body?: string | Uint8Array, headers?: Record<string, string>];
type Handler = (request: { path: string; authorization?: string; form: URLSearchParams }) => Answer;

const json = (value: unknown): Answer => [200, JSON.stringify(value), { 'content-type': 'application/json' }];

function listener(handle: Handler): http.RequestListener {
  return async (request, response) => {
    const form = new URLSearchParams(await text(request));
    const path = request.url!.split('?')[0]!;
    const [status, body, headers] = handle({ path, authorization: request.headers.authorization, form });
    response.writeHead(status, headers).end(body);
  };
}

async function listen(server: http.Server, host: string) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket));
  await once(server.listen(0, host), 'listening');
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}`,
    async stop() {
      sockets.forEach((socket) => socket.destroy());
      await once(server.close(), 'close');
    },
  };
}

/** An HTTPS site behind a proxy at `url`, which leads to it and nowhere else. */
async function site(name: string, host: string, handle: Handler) {
  const cwd = scratchDir('tls');
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${name} -keyout key.pem -out cert.pem`;
  await run(tool('openssl'), [...request.split(' '), '-addext', `subjectAltName=DNS:${name}`], { cwd, env: {} });
  const [key, cert] = ['key.pem', 'cert.pem'].map((file) => readFileSync(join(cwd, file), 'utf8'));
  const tls = https.createServer({ key, cert }, listener(handle));
  const proxy = http.createServer().on('connect', ({ url }, socket) => {
    if (url !== `${name}:443`) return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    tls.emit('connection', socket);
  });
  return { ...(await listen(proxy, host)), certificate: cert! };
}

export function isTokenFor(audience: string, token: string | null | undefined): boolean {
  const claims = token?.split('.')[1];
  return !!claims && [JSON.parse(Buffer.from(claims, 'base64url').toString()).aud].flat().includes(audience);
}

/** Gives the bucket's keys for an ID token. */
export async function awsSts({ host, bucket }: Place, role: string) {
  const tokens = new Set<string>();
  const handle: Handler = ({ form }) => {
    const token = form.get('WebIdentityToken');
    if (form.get('RoleArn') !== role || !isTokenFor('sts.amazonaws.com', token)) {
      return [400, '<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>'];
    }
    tokens.add(token!);
    const tag = (name: string, content: string) => `<${name}>${content}</${name}>`;
    const credentials =
      tag('AccessKeyId', bucket.server.accessKey) +
      tag('SecretAccessKey', bucket.server.secretKey) +
      tag('SessionToken', '') +
      tag('Expiration', new Date(Date.now() + 3_600_000).toISOString());
    const result = tag('AssumeRoleWithWebIdentityResult', tag('Credentials', credentials));
    return [200, tag('AssumeRoleWithWebIdentityResponse', result), { 'content-type': 'text/xml' }];
  };
  return { ...(await listen(http.createServer(listener(handle)), host)), tokens };
}

/** Gives `accessToken` for an ID token. */
export function googleSts(host: string, provider: string, accessToken: string) {
  const handle: Handler = ({ form }) =>
    form.get('grant_type') === 'urn:ietf:params:oauth:grant-type:token-exchange' &&
    form.get('audience') === `//iam.googleapis.com/${provider}` &&
    isTokenFor('concourse', form.get('subject_token'))
      ? json({ access_token: accessToken, token_type: 'Bearer', expires_in: 3600 })
      : [400, '{"error": "invalid_grant"}'];
  return listen(http.createServer(listener(handle)), host);
}

const greetingModule = 'output "text" {\n  value = "Hello from a private module"\n}\n';

/** registry.example.com, with the module platform/greeting/any. */
export function moduleRegistry(host: string, token: string) {
  const module = '/modules/platform/greeting/any';
  return site('registry.example.com', host, ({ path, authorization }) => {
    if (path === '/.well-known/terraform.json') return json({ 'modules.v1': '/modules/' });
    // Terraform sends no token for the archive itself.
    if (path === '/greeting.zip') return [200, zipSync({ 'main.tf': Buffer.from(greetingModule) })];
    if (authorization !== `Bearer ${token}`) return [401];
    if (path === `${module}/versions`) return json({ modules: [{ versions: [{ version: '1.0.0' }] }] });
    return path === `${module}/1.0.0/download` ? [204, '', { 'x-terraform-get': '/greeting.zip' }] : [404];
  });
}

/** git.example.com, with the repository platform/greeting.git and its tag v1. */
export async function gitServer(host: string, token: string) {
  const cwd = scratchDir('git', { 'main.tf': greetingModule });
  const author = '-c user.name=test -c user.email=test@example.com';
  for (const command of ['init -q', 'add .', `${author} commit -qm module`, 'tag v1', 'update-server-info']) {
    await run('git', command.split(' '), { cwd, env: { PATH: process.env.PATH, HOME: cwd } });
  }
  return site('git.example.com', host, ({ path, authorization }) => {
    if (authorization !== `Basic ${btoa(`x-access-token:${token}`)}`) {
      return [401, '', { 'www-authenticate': 'Basic realm="git"' }];
    }
    const file = join(cwd, '.git', path.replace('/platform/greeting.git', ''));
    return existsSync(file) ? [200, readFileSync(file)] : [404];
  });
}

/** mirror.example.com, a network mirror of hashicorp/null that counts its downloads. */
export async function providerSite(host: string) {
  const address = 'registry.terraform.io/hashicorp/null';
  const version = providers.null;
  const [platform] = readdirSync(join(providerMirror(), address, version));
  const folder = join(providerMirror(), address, version, platform!);
  const files = readdirSync(folder)
    .sort()
    .map((name) => [name, readFileSync(join(folder, name))] as const);
  const sha256 = (content: string | Buffer) => createHash('sha256').update(content);
  const hash = sha256(files.map(([name, body]) => `${sha256(body).digest('hex')}  ${name}\n`).join('')).digest(
    'base64',
  );

  let downloads = 0;
  const server = await site('mirror.example.com', host, ({ path }) => {
    if (path === `/${address}/index.json`) return json({ versions: { [version]: {} } });
    if (path === `/${address}/${version}.json`) return json({ archives: { [platform!]: { url: 'null.zip' } } });
    if (path !== `/${address}/null.zip`) return [404];
    downloads++;
    return [200, zipSync(Object.fromEntries(files), { level: 0, os: 3, attrs: 0o100755 << 16 })];
  });
  const lockFile = `provider "${address}" {\n  version = "${version}"\n  hashes = ["h1:${hash}"]\n}\n`;
  return { ...server, lockFile, downloads: () => downloads };
}
