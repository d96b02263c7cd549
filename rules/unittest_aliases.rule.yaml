name: unittest_aliases
description: Python 3.12 has removed `assertEquals` and the other old aliases of unittest's assertions.
collection: all
tags: [pack, python]
priority: 55
when:
  - fact: output
    regex: 'attribute [''"](?:assert(?:\w*Equals|\w*Regexp\w*|_)|fail(?:Unless|If)\w*)[''"]'
    examples:
      - "AttributeError: 'TestCharm' object has no attribute 'assertEquals'"
then:
  - action: rewrite_code
    params:
      glob: "*.py"
      pattern: self.$OLD
      replacement: self.$OLD
      only: files
      unless: 'def (assert(\w*Equals|\w*Regexp\w*|_)|fail(Unless|If)\w*)\('
      transform:
        OLD:
          assertEquals: assertEqual
          assertNotEquals: assertNotEqual
          assertAlmostEquals: assertAlmostEqual
          assertNotAlmostEquals: assertNotAlmostEqual
          assertRegexpMatches: assertRegex
          assertNotRegexpMatches: assertNotRegex
          assertRaisesRegexp: assertRaisesRegex
          assert_: assertTrue
          failUnless: assertTrue
          failIf: assertFalse
          failUnlessEqual: assertEqual
          failIfEqual: assertNotEqual
          failUnlessAlmostEqual: assertAlmostEqual
          failIfAlmostEqual: assertNotAlmostEqual
          failUnlessRaises: assertRaises
