import { startMinio } from './minio.ts';

/** Workers inherit the server's address, and the scratch folder, through the environment. */
export default async function setup() {
  // Each tier inherits this file.
  if (process.env.TEST_MINIO) return undefined;
  const { stop, ...server } = await startMinio();
  process.env.TEST_MINIO = JSON.stringify(server);
  return stop;
}
