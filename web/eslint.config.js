import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import typescript from "typescript-eslint";

export default typescript.config({
  files: ["src/**/*.{ts,tsx}"],
  extends: [
    js.configs.recommended,
    typescript.configs.recommendedTypeChecked,
    hooks.configs["recommended-latest"],
  ],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "@typescript-eslint/explicit-module-boundary-types": "error",
    // Text from jobs must never become markup.
    "no-restricted-syntax": [
      "error",
      "JSXAttribute[name.name='dangerouslySetInnerHTML']",
      "MemberExpression[property.name=/^(inner|outer)HTML$|^insertAdjacentHTML$/]",
    ],
  },
});
