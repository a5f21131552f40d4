import { mkdirSync, readFileSync } from 'node:fs';
import { randomUUID } from 'node:crypto';
import { get } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { S3Server } from './backend-config.ts';
import { onPath } from './install.ts';
import { run, startProcess } from './process.ts';
import { scratchDir, writeFiles } from './scratch.ts';
import { tool } from './tools.ts';
import { freePort, until } from './wait.ts';

// Real servers for the backends and the S3-compatible stores. Each listens on loopback alone.

/** The processes of one server, in a scratch folder. */
function processes(name: string) {
  const dir = scratchDir(name);
  const options = { cwd: dir, env: { PATH: process.env.PATH, HOME: dir, TMPDIR: dir, CHECKPOINT_DISABLE: '1' } };
  const started: ReturnType<typeof startProcess>[] = [];
  const kill = () => started.forEach((one) => one.kill('SIGKILL'));
  process.on('exit', kill);
  return {
    dir,
    run: (file: string, ...args: string[]) => run(file, args, options),
    start: (file: string, ...args: string[]) => void started.push(startProcess(file, args, options)),
    ready: (probe: () => Promise<unknown>) =>
      until(
        name,
        () => {
          const ended = started.find((one) => one.process.exitCode !== null);
          if (ended) throw new Error(`${name} did not start:\n${ended.log()}`);
          return probe().catch(() => undefined);
        },
        280_000,
      ),
    async stop() {
      kill();
      await Promise.all(started.map(({ done }) => done));
    },
  };
}

const freePorts = (count: number) => Promise.all(Array.from({ length: count }, freePort));
const flags = (values: Record<string, unknown>) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);

export async function startConsul() {
  const server = processes('consul');
  const [http, raft, serf] = await freePorts(3);
  const ports = `ports { http = ${http} server = ${raft} serf_lan = ${serf} serf_wan = -1 dns = -1 grpc = -1 }`;
  const consul = tool('consul');
  server.start(consul, 'agent', '-dev', '-bind=127.0.0.1', '-hcl=disable_update_check = true', `-hcl=${ports}`);
  const address = `127.0.0.1:${http}`;
  const api = (path: string) => fetch(`http://${address}/v1/${path}`);
  // A lock needs a session, and that needs the node's health check.
  await server.ready(async () => (await (await api('health/state/passing')).text()).includes('serfHealth'));
  return {
    address,
    stop: server.stop,
    async keys(prefix: string) {
      const reply = await api(`kv/${prefix}?keys`);
      return reply.ok ? ((await reply.json()) as string[]) : [];
    },
  };
}

/** The API server alone, which is all that Terraform's backend talks to. */
export async function startKubernetes() {
  const server = processes('kubernetes');
  const [client, peer, port] = await freePorts(3);
  const [etcd, peers, token] = [`http://127.0.0.1:${client}`, `http://127.0.0.1:${peer}`, 'kubernetes-test-token'];
  const keys = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout key.pem -out cert.pem';
  await server.run(tool('openssl'), ...keys.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1');
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': join(server.dir, 'cert.pem') };
  const kubeconfig = {
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  };
  writeFiles(server.dir, { 'tokens.csv': `${token},test,1,system:masters\n`, kubeconfig: JSON.stringify(kubeconfig) });

  server.start(
    tool('etcd'),
    ...flags({ 'listen-client-urls': etcd, 'advertise-client-urls': etcd, 'listen-peer-urls': peers }),
    ...flags({ 'initial-advertise-peer-urls': peers, 'initial-cluster': `default=${peers}` }),
  );
  server.start(
    tool('kube-apiserver'),
    ...flags({ 'etcd-servers': etcd, 'secure-port': port, 'token-auth-file': 'tokens.csv' }),
    ...flags({ 'bind-address': '127.0.0.1', 'advertise-address': '127.0.0.1', 'endpoint-reconciler-type': 'none' }),
    ...flags({ 'tls-cert-file': 'cert.pem', 'tls-private-key-file': 'key.pem', 'cert-dir': server.dir }),
    ...flags({ 'service-account-key-file': 'cert.pem', 'service-account-signing-key-file': 'key.pem' }),
    ...flags({ 'service-account-issuer': cluster.server, 'service-cluster-ip-range': '127.0.0.0/24' }),
  );
  const options = { ca: readFileSync(cluster['certificate-authority']), headers: { authorization: `Bearer ${token}` } };
  const api = (path: string) =>
    new Promise<string>((resolve, reject) => {
      get(cluster.server + path, options, (reply) => resolve(text(reply))).on('error', reject);
    });
  await server.ready(async () => (await api('/api/v1/namespaces/default')).includes('"Active"'));
  return {
    configPath: join(server.dir, 'kubeconfig'),
    stop: server.stop,
    /** The secrets and leases of one `secret_suffix`. */
    async objects(suffix: string): Promise<string[]> {
      const paths = ['/api/v1/namespaces/default/secrets', '/apis/coordination.k8s.io/v1/namespaces/default/leases'];
      const lists = await Promise.all(paths.map((path) => api(`${path}?labelSelector=tfstateSecretSuffix=${suffix}`)));
      return lists.flatMap((list) => JSON.parse(list).items.map(({ metadata }: never) => metadata['name']));
    },
  };
}

const keysFor = (port: number): S3Server => ({
  endpoint: `http://127.0.0.1:${port}`,
  accessKey: 'store-access-key',
  secretKey: 'store-secret-key',
});

export async function startSeaweed() {
  const server = processes('seaweed');
  const ports = await freePorts(8);
  const listeners = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const store = keysFor(ports[0]!);
  const credentials = [{ accessKey: store.accessKey, secretKey: store.secretKey }];
  const identities = [{ name: 'test', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }];
  writeFiles(server.dir, { 's3.json': JSON.stringify({ identities }) });
  server.start(
    tool('weed'),
    'server',
    ...flags({ dir: server.dir, ip: '127.0.0.1', 'master.telemetry': false, 'master.volumeSizeLimitMB': 16 }),
    ...flags({ s3: true, 's3.config': 's3.json', 's3.port.iceberg': 0, 'volume.max': 64, 'volume.minFreeSpace': 0 }),
    ...flags({ 's3.localSocket': 's3.sock', 'filer.localSocket': 'filer.sock' }),
    ...flags(Object.fromEntries(listeners.map((name, position) => [name, ports[position]]))),
  );
  await server.ready(() => fetch(store.endpoint));
  return { ...store, stop: server.stop };
}

function ceph(program: string): string {
  const [path] = onPath(program);
  if (path) return path;
  throw new Error(`Missing: ${program}. On Debian, run: apt-get install ceph-mon ceph-osd radosgw`);
}

/** One monitor, one OSD in memory, and the S3 gateway. */
export async function startCeph() {
  const server = processes('ceph');
  const { dir } = server;
  const [monitor, port] = await freePorts(2);
  const [store, fsid] = [keysFor(port!), randomUUID()];
  const settings = {
    fsid,
    mon_host: `v2:127.0.0.1:${monitor}`,
    public_addr: '127.0.0.1',
    cluster_addr: '127.0.0.1',
    ms_bind_msgr1: false,
    ms_mon_client_mode: 'crc',
    auth_cluster_required: 'none',
    auth_service_required: 'none',
    auth_client_required: 'none',
    osd_objectstore: 'memstore',
    osd_pool_default_size: 1,
    osd_pool_default_pg_num: 4,
    osd_pool_default_pgp_num: 4,
    osd_crush_chooseleaf_type: 0,
    mon_data_avail_crit: 0,
    rgw_frontends: `beast endpoint=127.0.0.1:${port}`,
    rgw_thread_pool_size: 16,
    mon_data: `${dir}/mon`,
    osd_data: `${dir}/osd`,
    rgw_data: dir,
    run_dir: dir,
    crash_dir: dir,
    admin_socket: '""',
    log_file: `${dir}/$name.log`,
    mon_cluster_log_file: `${dir}/cluster.log`,
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}\n`);
  writeFiles(dir, { 'ceph.conf': `[global]\n${lines.join('')}` });
  for (const folder of ['mon', 'osd']) mkdirSync(join(dir, folder));
  const conf = ['-c', join(dir, 'ceph.conf')];

  await server.run(ceph('monmaptool'), '--create', '--fsid', fsid, '--addv', 'a', `[${settings.mon_host}]`, 'monmap');
  await server.run(ceph('ceph-mon'), ...conf, '-i', 'a', '--mkfs', '--monmap', 'monmap');
  server.start(ceph('ceph-mon'), ...conf, '-i', 'a', '-f');
  await server.run(ceph('ceph'), ...conf, 'osd', 'create');
  await server.run(ceph('ceph-osd'), ...conf, '-i', '0', '--mkfs');
  server.start(ceph('ceph-osd'), ...conf, '-i', '0', '-f');
  const user = flags({ uid: 'test', 'display-name': 'test', 'access-key': store.accessKey, secret: store.secretKey });
  await server.run(ceph('radosgw-admin'), ...conf, 'user', 'create', ...user);
  server.start(ceph('radosgw'), ...conf, '-f');
  await server.ready(async () => (await fetch(store.endpoint)).ok);
  return { ...store, stop: server.stop };
}
