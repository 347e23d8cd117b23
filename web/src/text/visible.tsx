// Characters that draw nothing, or that reorder their neighbours, can disguise what a text says.

const DISGUISING = /(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu;
const UNSEEN = /((?:(?![\t\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])+)/u;

const spelt = (character: string) =>
  `‹U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;

/** For names and prose: spell out control and direction characters, and leave emoji whole. */
export const visible = (text: string) => text.replaceAll("\r\n", "\n").replace(DISGUISING, spelt);

export const hasUnseen = (text: string) => UNSEEN.test(text);

/** For what is to be approved: mark every character that the eye would miss. */
export function Exact({ text }: { text: string }) {
  const parts = text.split(UNSEEN);
  return (
    <>
      {parts.map((part, n) =>
        n % 2 ? <mark key={n}>{[...part].map(spelt).join("")}</mark> : part,
      )}
    </>
  );
}
