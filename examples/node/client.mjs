// Streams each argument through an mner server, and prints a line for each entity.
//
//     node client.mjs 127.0.0.1:50051 "患者因咳嗽入院" "No chest pain."
//
// For TLS, set MNER_CA to the file of the authority's certificate, and MNER_TOKEN to any token.

import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const proto = fileURLToPath(new URL("../../proto/mner/v1/extraction.proto", import.meta.url));
const definition = loadSync(proto, { defaults: true, enums: String });
const { ExtractionService } = grpc.loadPackageDefinition(definition).mner.v1;

const [target, ...texts] = process.argv.slice(2);
if (!texts.length) {
  console.error("usage: node client.mjs HOST:PORT TEXT...");
  process.exit(2);
}

const { MNER_CA, MNER_TOKEN } = process.env;
const metadata = new grpc.Metadata();
if (MNER_CA && MNER_TOKEN) metadata.set("authorization", `Bearer ${MNER_TOKEN}`);
const client = new ExtractionService(
  target,
  MNER_CA ? grpc.credentials.createSsl(readFileSync(MNER_CA)) : grpc.credentials.createInsecure(),
  // Records must not go to a web proxy just because the environment names one.
  { "grpc.enable_http_proxy": 0 },
);

// JavaScript counts UTF-16 code units, so ask for offsets that `slice` understands.
const options = { offsetUnit: "OFFSET_UNIT_UTF16" };
const call = client.annotateStream(metadata);
Readable.from(texts.map((text, id) => ({ record: { id: String(id), text }, options }))).pipe(call);

try {
  for await (const { id, result, error } of call) {
    if (error) {
      console.error(`record ${id}: ${error.code}: ${error.message}`);
      process.exitCode = 3;
      continue;
    }
    for (const { start, end, label, assertion } of result.entities) {
      const text = texts[id].slice(start, end);
      console.log(JSON.stringify({ id, start, end, text, label, certainty: assertion?.certainty }));
    }
  }
} catch (failure) {
  console.error(failure.message);
  process.exitCode = 1;
} finally {
  client.close();
}
