Feature: Deploying the greeter

  Scenario: The charm becomes active
    Given the greeter is deployed
    Then it reports that it is serving
