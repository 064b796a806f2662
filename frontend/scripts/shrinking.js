// Two ways in which the bundles are made smaller than a minifier makes them by itself.
import { readFileSync } from "node:fs";

/** Members that no page, stored value or other bundle ever names, so that they can be shortened. */
export const INTERNAL_NAMES = new RegExp(
  `^(${`acknowledge assignTo cancelledWith checkNow feed followOtherTabs forNextPage handled hasBegun hasEnded
  isRequested keepRefused lockOut markEnded maxResultBytes offerToListeners onConnectionChange onFrame onOpened
  onPosted onRefused onSocketClosed onUnknownConversation outbox reconnect repeatable resend saveId sendOnSocket
  switchTo toolRunner`.replace(/\s+/g, "|")})$`,
);

/** The widget uses only marked's lexer, but the file's last lines make an instance that keeps its HTML renderer. */
export const onlyMarkedsLexer = {
  name: "only-markeds-lexer",
  setup(build) {
    build.onLoad({ filter: /marked\.esm\.js$/ }, ({ path }) => {
      const source = readFileSync(path, "utf8");
      const nameOf = (exported) => source.match(new RegExp(`[{,]([\\w$]+) as ${exported}[,}]`))?.[1];
      const end = source.search(new RegExp(`var [\\w$]+=new ${nameOf("Marked")};`));
      if (end < 0) throw new Error("marked's file has changed: adapt onlyMarkedsLexer");
      const kept = ["Lexer", "Tokenizer"].map((name) => `${nameOf(name)} as ${name}`);
      return { contents: `${source.slice(0, end)}export{${kept}}` };
    });
  },
};
