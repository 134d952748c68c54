// A person on Element's own SDK, who talks only to cross-signed devices. Prints the answers that it could read.
import { createClient } from "matrix-js-sdk";
import { OnlySignedDevicesIsolationMode } from "matrix-js-sdk/lib/crypto-api/index.js";

const { url, user, device, token, bot, say } = JSON.parse(process.argv[2]);
const print = console.log;
console.log = console.info = console.debug = console.warn = () => {};

async function until(condition) {
  for (const end = Date.now() + 90_000; Date.now() < end; await new Promise((go) => setTimeout(go, 50))) {
    if (await condition()) return;
  }
  throw new Error(`Timed out: ${condition}`);
}

const client = createClient({ baseUrl: url, userId: user, deviceId: device, accessToken: token });
await client.initRustCrypto({ useIndexedDB: false });
const crypto = client.getCrypto();
crypto.setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
await client.startClient();
await until(() => client.isInitialSyncComplete());
await crypto.bootstrapCrossSigning({ authUploadDeviceSigningKeys: (send) => send(null) });

const encryption = { type: "m.room.encryption", state_key: "", content: { algorithm: "m.megolm.v1.aes-sha2" } };
const { room_id: room } = await client.createRoom({ is_direct: true, invite: [bot], initial_state: [encryption] });
await until(() => crypto.isEncryptionEnabledInRoom(room));
await until(() => client.getRoom(room)?.getMember(bot)?.membership === "join");

const answers = () =>
  client
    .getRoom(room)
    .getLiveTimeline()
    .getEvents()
    .filter((event) => event.getSender() === bot && event.getClearContent() && !event.isDecryptionFailure());
for (const [number, text] of say.entries()) {
  await crypto.forceDiscardSession(room);
  await client.sendTextMessage(room, text);
  await until(() => answers().length > number);
}
print(JSON.stringify(answers().map((event) => event.getContent().body)));
process.exit(0);
