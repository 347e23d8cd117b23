// Characters that draw nothing, or that reorder their neighbours, can disguise what a text says.

const DISGUISING = /(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu;
const INVISIBLE = /((?:(?![\t\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])+)/u;

const escaped = (character: string) =>
  `‹U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;

/** For names and prose: escape control and bidirectional characters, but keep emoji intact. */
export const visible = (text: string) => text.replaceAll("\r\n", "\n").replace(DISGUISING, escaped);

export const hasInvisible = (text: string) => INVISIBLE.test(text);

/** For text that the user must approve: highlight every invisible character. */
export function Exact({ text }: { text: string }) {
  const parts = text.split(INVISIBLE);
  return (
    <>
      {parts.map((part, n) =>
        n % 2 ? <mark key={n}>{[...part].map(escaped).join("")}</mark> : part,
      )}
    </>
  );
}
