import { afterAll, beforeAll, describe } from "vitest";
import { gcCases } from "../storage/gc.suite.js";
import { missingPostgres } from "../support/postgres.js";
import { missingS3 } from "../support/s3.js";
import { anyNodeCases } from "./any-node.suite.js";
import { blobCases } from "./blobs.suite.js";
import { failoverCases } from "./failover.suite.js";
import { migrateCases } from "./migrate.suite.js";
import { Rig } from "./rig.js";

// One file, so that the servers and the three nodes start once. Every case leaves all of them running.

describe.skipIf(missingPostgres() || missingS3())("three nodes on PostgreSQL and S3", () => {
  const rig = new Rig();
  beforeAll(() => rig.start());
  afterAll(() => rig.remove());

  describe("any node", () => anyNodeCases(rig));
  describe("S3 blobs", () => blobCases(rig));
  describe("gc", () =>
    gcCases(
      async () => ({
        databaseUrl: await rig.postgres.createDatabase(rig.template),
        blobUrl: rig.s3.newUrl(),
        env: rig.s3.env,
      }),
      true,
    ));
  describe("migrate", () => migrateCases(rig));
  describe("failover", () => failoverCases(rig));
});
